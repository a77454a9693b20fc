"""Detector accuracy on the fixed yardstick. Every row is manifests/airbus.yaml with a few keys changed.

    python benchmarks/accuracy.py                     # the headline rows, with seeds 0, 1 and 2
    python benchmarks/accuracy.py no-shadows --seeds 0

Results are kept, so running it again resumes. Runs go side by side, one to a core.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import numpy as np
import yaml
from common import ROOT, parser, remembered

import atss

STATED_MARGIN = 1.09  # the yardstick's own figure for these labels
FEW = "few10-{letter}"
CUT_UP = {"output": {"tile": 256, "tiles": 2400}}  # each scene is one tile of 512², which cuts no aircraft
TUNED, TUNING_STEPS = "the starter, fine-tuned on the row's real labels", 400


@dataclass(frozen=True)
class Row:
    real: str | None = FEW  # the labels that this user has: trained on, and calibrated on
    manifest: dict | None = field(default_factory=dict)  # None for no synthetic data
    kinds: tuple[dict, ...] = ({},)  # each is the manifest's one entry, with these keys changed
    options: tuple[str, ...] = ()
    made: str | None = None  # a dataset under --work that another script has made, with no empty scenes beside it
    slivers: bool = True  # the yardstick takes no notice of `iscrowd`, and trains on every box


def rows(models: Path) -> dict[str, Row]:
    tuned, long_tuned = ({"type": "aircraft", "model": model} for model in (TUNED, models / "gan"))
    return {
        "ten": Row(),
        "none": Row(None, {"box_margin": STATED_MARGIN}),
        "all": Row("train", options=("--synthetic-share", "0.5")),
        "none-tight": Row(None, {"box_margin": 1}),
        "bootstrap": Row(None, None, made="bootstrap/dataset"),
        "bootstrap-ten-1800": Row("few10-a", None, options=("--steps", "1800"), made="bootstrap/dataset"),
        "real-only": Row("train", None),
        "slivers": Row(manifest=CUT_UP),
        "no-slivers": Row(manifest=CUT_UP, slivers=False),
        "ten-1800": Row(options=("--steps", "1800")),
        "no-shadows": Row(manifest={"shadows": False}),
        "no-equipment": Row(manifest={"parking": {"equipment": 0}}),
        "any-ground": Row(manifest={"parking": {"ground": "any"}}),
        "sparse": Row(kinds=({"count": 3600},)),
        "cutout": Row(kinds=({"type": "aircraft", "source": "cutout"},)),
        "starter": Row(kinds=({"source": "gan"},)),
        "gan": Row(kinds=(tuned,)),
        "gan-and-airframes": Row(kinds=(tuned | {"count": 3000}, {"count": 3000})),
        "long-gan-and-airframes": Row(kinds=(long_tuned | {"count": 3000}, {"count": 3000})),
        "refined": Row(manifest={"refiner": str(models / "refiner")}),
    }


def without_slivers(labels: Path, out: Path) -> Path:
    """What a trainer gets that heeds `iscrowd`, or that reads the YOLO files."""
    document = json.loads(labels.read_text())
    document["annotations"] = [one for one in document["annotations"] if not one["iscrowd"]]
    out.write_text(json.dumps(document))
    return out


def main() -> None:
    options = parser(__doc__)
    options.add_argument("rows", nargs="*", default=["ten", "none", "all", "none-tight", "real-only"])
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], choices=[0, 1, 2])
    options.add_argument("--models", type=Path, default=ROOT / "models", help="the folder that holds gan/ and refiner/")
    args = options.parse_args()
    airbus, work, known = args.shared / "data/airbus", args.work / "accuracy", rows(args.models)

    tuning = Lock()  # torch's seed is shared by threads

    def measure(name: str, seed: int) -> dict:
        row, dataset = known[name], work / f"{name}-{seed}"
        real = airbus / f"{row.real.format(letter='abc'[seed])}.json" if row.real else None
        command = [sys.executable, args.shared / "yardstick/detector.py", *row.options]
        if row.made:
            command += ["--synthetic", args.work / row.made / "annotations/instances_train.json"]
            command += ["--synthetic-root", args.work / row.made / "images/train"]
        else:
            command += ["--empty", airbus / "empty.json"]
        command += ["--seed", str(seed), "--val", airbus / "val.json", args.shared / "data/nwpu/aircraft.json"]
        command += ["--real", real] if real else []
        margin, missing = None, 0
        if row.manifest is not None:
            manifest = yaml.safe_load((ROOT / "manifests/airbus.yaml").read_text())
            manifest |= {"seed": seed, "scenes": [{"path": airbus / "empty.json"}], "examples": real} | row.manifest
            manifest["aircraft"] = [manifest["aircraft"][0] | kind for kind in row.kinds]
            for kind in manifest["aircraft"]:
                if kind.get("model") == TUNED:
                    with tuning:
                        kind["model"] = atss.train(real, work / f"tuned-{seed}", steps=TUNING_STEPS, seed=seed)
            summary = atss.generate(manifest, dataset, workers=1, overwrite=True)
            margin, missing = summary.box_margin, sum(shortfall.missing for shortfall in summary.shortfalls)
            labels = dataset / "annotations/instances_train.json"
            command += ["--synthetic", labels if row.slivers else without_slivers(labels, work / f"{name}-{seed}.coco")]
            command += ["--synthetic-root", dataset / "images/train"]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        return json.loads(done.stdout.splitlines()[-1]) | {"margin": margin, "not placed": missing}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = {
            name: [
                pool.submit(remembered, work / f"{name}-{seed}.json", lambda n=name, s=seed: measure(n, s))
                for seed in args.seeds
            ]
            for name in args.rows
        }
        for name, futures in runs.items():
            results = [future.result() for future in futures]
            scores = [result["val"]["AP"] for result in results]
            other = [result["aircraft"]["AP50"] for result in results]
            margins = [result["margin"] for result in results]
            print(f"{name:13} AP {np.mean(scores):.1f} {scores}  NWPU AP50 {other}  margins {margins}", flush=True)


if __name__ == "__main__":
    main()
