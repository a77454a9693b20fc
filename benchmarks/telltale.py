"""How often the yardstick's probe tells synthetic aircraft from the real aircraft beside them.

The scenes are those of train.json, less every third, on which the design was chosen.
"""

import subprocess
import sys
from pathlib import Path

import yaml
from common import parser

import atss
from atss.storage.files import digest, read_json, to_json, write_json

AIRBUS_DENSITY = 90  # aircraft to a scene, which is 6,000 on all of train.json


def report_dataset(
    labels: Path,
    density: int,
    folder: Path,
    workers: int | None,
    kind: dict | None = None,
    refiner: Path | None = None,
    design: bool = False,
) -> Path:
    """Airliners, or `kind`, on two in three of a COCO file's scenes, at 0.5 m. With `design`, on the others."""
    coco = read_json(labels)
    images = [image for number, image in enumerate(coco["images"]) if (number % 3 == 0) == design]
    kept = {image["id"] for image in images}
    coco["images"] = [image | {"file_name": str(labels.parent.resolve() / image["file_name"])} for image in images]
    coco["annotations"] = [one for one in coco["annotations"] if one["image_id"] in kept]
    scenes = folder.with_suffix(".json")
    if not scenes.is_file():
        folder.parent.mkdir(parents=True, exist_ok=True)
        write_json(scenes, coco)
    manifest = {
        "scenes": [{"path": scenes, "gsd": 0.5}],
        "aircraft": [{"type": "airliner", "class": "aircraft", "count": density * len(images)} | (kind or {})],
        "refiner": refiner,
        "box_margin": 1.09,
    }
    print(folder.name, atss.generate(manifest, folder, workers=workers).ground)
    return folder


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--crops", default="600", help="of each kind")
    options.add_argument("--workers", type=int)
    options.add_argument("--kind", type=yaml.safe_load, default={}, help="keys of the entry, as YAML")
    options.add_argument("--refiner", type=Path)
    options.add_argument("--design", action="store_true", help="use the scenes that are for choosing between designs")
    args = options.parse_args()
    labels = args.shared / "data/airbus/train.json"
    folder = args.work / digest(to_json([args.kind, args.refiner, args.design]))
    dataset = report_dataset(labels, AIRBUS_DENSITY, folder, args.workers, args.kind, args.refiner, args.design)
    probe = [sys.executable, args.shared / "yardstick/telltale.py", dataset]
    subprocess.run([*probe, "--crops", args.crops, "--sheet", folder.with_suffix(".png")], check=True)


if __name__ == "__main__":
    main()
