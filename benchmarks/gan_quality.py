"""What the GAN is worth once fine-tuned from the starter model.

`real` takes a model that was fine-tuned on airbus/train.json, measures its MMD to val.json beside airframes', and
draws samples beside their nearest chips. `types` fine-tunes on types5, and asks a classifier what the samples are.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from common import ROOT, parser, remembered
from paper_tables import accuracy, read_types5, train_judge

import atss
from atss.aircraft.chips import chip_store
from atss.models.gan.drawing import draw, noise_from
from atss.pictures import contact_sheet, resize, save_picture

SHOWN, DRAWN = 12, 300


def nearest_neighbours(model: Path, sheet: Path) -> dict[str, float]:
    """By the pixels under the masks, with mirror images too. A copy would be nearer than chips are to each other."""
    drawn = draw(model, noise_from([(seed,) for seed in range(DRAWN)]), 0, "cpu")
    chips = chip_store.stacked(chip_store.load(model / "chips.zarr"), drawn.shape[1])
    chips = np.concatenate([chips, chips[:, :, ::-1]])

    def distances(some: np.ndarray) -> np.ndarray:
        a, b = ((one / np.float32(255) * one[..., 3:]).reshape(len(one), -1) for one in (some, chips))
        return ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0) ** 0.5 / a.shape[1] ** 0.5

    to_chips, count = distances(drawn), len(chips) // 2
    between = distances(chips[:DRAWN])
    between[np.arange(DRAWN), np.arange(DRAWN)] = between[np.arange(DRAWN), count + np.arange(DRAWN)] = np.inf
    closest = np.argsort(to_chips.min(1))[:SHOWN]
    rows = [[drawn[index], *chips[np.argsort(to_chips[index])[:3]]] for index in closest]
    captions = ["drawn", "nearest", "second", "third"] * 3
    save_picture(sheet, contact_sheet([one[..., :3] for row in rows for one in row], 128, 12, captions))
    return {"sample to chip": float(np.median(to_chips.min(1))), "chip to chip": float(np.median(between.min(1)))}


def real(args: argparse.Namespace, work: Path) -> dict:
    airbus, model, found = args.shared / "data/airbus", args.model, {}
    for name, kind in (("gan", {"type": "aircraft", "model": model}), ("airframes", {"type": "airliner"})):
        manifest = {"seed": 1, "scenes": [{"path": airbus / "empty.json"}], "box_margin": 1.09}
        manifest |= {"aircraft": [kind | {"class": "aircraft", "count": 1800}], "output": {"tiles": 300}}
        atss.generate(manifest, work / name, overwrite=True)
        report = atss.domain_gap_report(work / name, airbus / "val.json", work / f"{name}-report", crops=1000)
        found[name] = report["mmd"]["synthetic_real"]
    return found | nearest_neighbours(model, work / "neighbours.png")


def types(args: argparse.Namespace, work: Path) -> dict:
    shared, steps = args.shared, args.steps
    model = atss.train(shared / "data/types5", work / "model", size=32, steps=steps)
    judge = train_judge(*read_types5(shared / "data/types5"), turned=True)
    noise = noise_from([(seed,) for seed in range(DRAWN)])
    return {
        name: accuracy(
            judge, np.stack([resize(one[..., :3], 32, 32) for one in draw(model, noise, index, "cpu")]), index
        )
        for index, name in enumerate(chip_store.load(model / "chips.zarr").classes)
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=["real", "types"])
    options.add_argument("--steps", type=int, default=800, help="for `types`")
    options.add_argument("--model", type=Path, default=ROOT / "models/gan", help="for `real`")
    args = options.parse_args()
    for name in args.parts:
        measure, work = {"real": real, "types": types}[name], args.work / "gan" / name
        print(name, remembered(work / f"{args.steps}.json", partial(measure, args, work)))


if __name__ == "__main__":
    main()
