"""Train a classifier on renders of ten military types alone, and score it on real chips of those types.

The real chips fill their frames whatever the aircraft's size, and show each type in many greys. The manifest asks for
the same. With --plain it names only the types, 300 of each, and leaves all else to the defaults.
"""

from pathlib import Path

import cv2
import numpy as np
import yaml
from classifier import classify, train_classifier
from common import parser

import atss
from atss.labels.read import read_labels
from atss.pictures import contact_sheet, resize, save_picture
from atss.scenes.raster import images_in, open_raster

FOLDERS = {"types5": ["B-1", "B-2", "C-130", "C-5", "E-3"], "types5-more": ["A-10", "B-52", "C-17", "KC-10", "KC-135"]}
TYPES = [name for names in FOLDERS.values() for name in names]
SIDE, BATCH, STEPS = 96, 32, 500
EACH, EACH_PLAIN = 1200, 300
METRES = (30, 70)  # along the longer side of every type, or a blurred aircraft would be taken for a small one
PAINT = ["pale", "grey", "dark"]


def _entry(name: str) -> dict:
    design = atss.types(name)[name]
    length = [metres * min(design["length"] / design["span"], 1) for metres in METRES]
    return {"type": name, "count": EACH, "length": length, "paint": PAINT}


def rendered(shared: Path, folder: Path, plain: bool, seed: int, keys: dict) -> list[tuple[np.ndarray, tuple, int]]:
    aircraft = [{"type": name, "count": EACH_PLAIN} if plain else _entry(name) for name in TYPES]
    manifest = {
        "seed": seed,
        "scenes": [{"path": shared / "data/airbus/empty.json"}],
        "aircraft": aircraft,
        "output": {"tiles": 2 * aircraft[0]["count"], "image": "jpg"},
    }
    atss.generate(manifest | keys, folder, workers=1, overwrite=True)
    found = []
    for image in read_labels(folder):
        raster = image.open()
        rgb = raster.read_rgb(raster.extent)
        found += [(rgb, label.bbox, TYPES.index(label.category)) for label in image.labels]
    return found


def view(rgb: np.ndarray, box: tuple, rng: np.random.Generator) -> np.ndarray:
    """A loose crop stretched square, as chips usually are, under ordinary augmentation."""
    extent = np.sqrt(np.multiply(box[2:], max(box[2:]))) * rng.uniform(1, 1.6) * rng.uniform(0.88, 1.12, 2)
    middle = np.add(box[:2], np.divide(box[2:], 2)) + rng.uniform(-0.08, 0.08, 2) * extent
    side = round(SIDE * rng.uniform(0.5, 1.3))
    steps = extent / side * (rng.choice([-1, 1]), 1)
    matrix = np.c_[np.diag(steps), middle - steps * side / 2]
    crop = cv2.warpAffine(rgb, matrix, (side, side), flags=cv2.WARP_INVERSE_MAP | 1, borderMode=cv2.BORDER_REFLECT)
    crop = resize(crop, SIDE, SIDE).astype(np.float32)
    crop += rng.uniform(0, 1) * (crop.mean(2, keepdims=True) - crop)
    crop = (
        ((crop - crop.mean()) * rng.uniform(0.6, 1.4) + crop.mean())
        * rng.uniform(0.7, 1.5)
        * rng.uniform(0.95, 1.05, 3)
    )
    return crop.clip(0, 255).astype(np.uint8)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--plain", action="store_true", help="true sizes and default paint")
    options.add_argument("--seed", type=int, default=0, help="of the renders")
    options.add_argument("--keys", type=yaml.safe_load, default={}, help="of the manifest, as YAML")
    args = options.parse_args()
    examples, rng = (
        rendered(args.shared, args.work / "types", args.plain, args.seed, args.keys),
        np.random.default_rng(0),
    )

    def batch() -> tuple[np.ndarray, np.ndarray]:
        chosen = [examples[index] for index in rng.integers(len(examples), size=BATCH)]
        return np.stack([view(rgb, box, rng) for rgb, box, _ in chosen]), np.array([kind for *_, kind in chosen])

    model = train_classifier(batch, len(TYPES), STEPS)
    save_picture(args.work / "types.png", contact_sheet(list(batch()[0]), 128, 8))
    confusion = np.zeros((len(TYPES), len(TYPES)), int)
    for folder, names in FOLDERS.items():
        for name in names:
            rasters = map(open_raster, images_in(args.shared / "data" / folder / name))
            chips = np.stack([resize(raster.read_rgb(raster.extent), SIDE, SIDE) for raster in rasters])
            confusion[TYPES.index(name)] = np.bincount(classify(model, chips), minlength=len(TYPES))
    right = confusion.diagonal() / confusion.sum(axis=1)
    for name, row, share in zip(TYPES, confusion, right, strict=True):
        print(f"{name:7}{share:5.0%}  {' '.join(f'{count:3}' for count in row)}")
    print(f"mean over classes {right.mean():.1%}, on {confusion.sum()} chips")


if __name__ == "__main__":
    main()
