"""Sheets of 100 synthetic aircraft, drawn at random, for counting those on a roof, cloud, water or a car park.

Half are on Airbus scenes and half on NWPU's, with no zones. The one to judge is in the middle of each picture.
"""

from pathlib import Path

import numpy as np
from common import parser
from telltale import AIRBUS_DENSITY, report_dataset

from atss.pictures import contact_sheet, save_picture
from atss.scenes.raster import open_raster
from atss.scenes.window import Window
from atss.storage.files import read_json

NWPU_DENSITY = 10  # about as many to a square kilometre as on the Airbus scenes
SAMPLE, PER_SHEET = 50, 25
REACH, CELL = 300, 240  # pixels of the scene in each picture, and of the sheet


def surroundings(dataset: Path, tiles: list[dict], window: Window) -> np.ndarray:
    """A window of a scene, put together from its tiles."""
    picture = np.zeros((window.height, window.width, 3), np.uint8)
    for tile in tiles:
        place = Window(*tile["window"])
        if part := place.overlap(window):
            raster = open_raster(dataset / "images/train" / tile["file_name"])
            picture[part.within(window)] = raster.read_rgb(raster.extent)[part.within(place)]
    return picture


def draw_sheets(dataset: Path, rng: np.random.Generator) -> None:
    coco = read_json(dataset / "annotations/instances_train.json")
    images = {image["id"]: image for image in coco["images"]}
    synthetic = sorted((one for one in coco["annotations"] if one["synthetic"]), key=lambda one: one["visible"])
    aircraft = list({one["aircraft_id"]: one for one in synthetic}.values())  # each where most of it shows
    pictures, captions = [], []
    for number, index in enumerate(rng.choice(len(aircraft), SAMPLE, replace=False), 1):
        image, (x, y, width, height) = images[aircraft[index]["image_id"]], aircraft[index]["bbox"]
        window = Window.square(image["window"][0] + x + width / 2, image["window"][1] + y + height / 2, REACH)
        pictures.append(
            surroundings(dataset, [one for one in images.values() if one["scene"] == image["scene"]], window)
        )
        captions.append(f"{number} {aircraft[index]['ground']}")
    for first in range(0, SAMPLE, PER_SHEET):
        some, path = slice(first, first + PER_SHEET), dataset.with_name(f"ground-{dataset.name}-{first + 1}.png")
        save_picture(path, contact_sheet(pictures[some], CELL, captions=captions[some]))
        print(path)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=0, help="of the sample")
    options.add_argument("--workers", type=int)
    args = options.parse_args()
    rng = np.random.default_rng(args.seed)
    for name, file, density in (("airbus", "train.json", AIRBUS_DENSITY), ("nwpu", "aircraft.json", NWPU_DENSITY)):
        draw_sheets(report_dataset(args.shared / "data" / name / file, density, args.work / name, args.workers), rng)


if __name__ == "__main__":
    main()
