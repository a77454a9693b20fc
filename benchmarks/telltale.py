"""How often the yardstick's probe tells default airframes from the real aircraft beside them.

The scenes are those of train.json, less every third, on which the design was chosen.
"""

import subprocess
import sys
from pathlib import Path

from common import parser

import atss
from atss.storage.files import read_json, write_json

AIRBUS_DENSITY = 90  # aircraft to a scene, which is 6,000 on all of train.json


def report_dataset(labels: Path, density: int, folder: Path, workers: int | None) -> Path:
    """Default airliners on two in three of a COCO file's scenes, at 0.5 m."""
    coco = read_json(labels)
    images = [image for number, image in enumerate(coco["images"]) if number % 3]
    kept = {image["id"] for image in images}
    coco["images"] = [image | {"file_name": str(labels.parent.resolve() / image["file_name"])} for image in images]
    coco["annotations"] = [one for one in coco["annotations"] if one["image_id"] in kept]
    scenes = folder.with_suffix(".json")
    if not scenes.is_file():
        folder.parent.mkdir(parents=True, exist_ok=True)
        write_json(scenes, coco)
    manifest = {
        "scenes": [{"path": scenes, "gsd": 0.5}],
        "aircraft": [{"type": "airliner", "class": "aircraft", "count": density * len(images)}],
        "box_margin": 1.09,
    }
    print(folder.name, atss.generate(manifest, folder, workers=workers).ground)
    return folder


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--crops", default="600", help="of each kind")
    options.add_argument("--workers", type=int)
    args = options.parse_args()
    dataset = report_dataset(args.shared / "data/airbus/train.json", AIRBUS_DENSITY, args.work / "airbus", args.workers)
    probe = [sys.executable, args.shared / "yardstick/telltale.py", dataset]
    subprocess.run([*probe, "--crops", args.crops, "--sheet", args.work / "telltale.png"], check=True)


if __name__ == "__main__":
    main()
