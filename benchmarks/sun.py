"""Whether the estimated sun turns with a scene that is turned and mirrored, and a sheet to judge it by eye."""

import math

import cv2
import numpy as np
from common import parser

from atss.finding.sunlight import estimate_sun
from atss.labels.read import read_labels
from atss.models.detector.stored import Detector
from atss.pictures import contact_sheet, encode, save_picture
from atss.scenes.raster import open_raster
from atss.scenes.window import Window
from atss.storage.files import write_whole

WITHIN = 20  # degrees


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--labels", default="airbus/val.json")
    options.add_argument("--bare", action="store_true", help="as if no aircraft were known")
    options.add_argument("--model")
    options.add_argument("--every", type=int, default=1)
    args = options.parse_args()
    detector, errors, cards, captions = Detector.open(args.model), [], [], []
    for number, image in enumerate(read_labels(args.shared / "data" / args.labels)[:: args.every]):
        raster, labels = open_raster(image.path, gsd=0.5), [] if args.bare else image.labels
        if not (sun := estimate_sun(detector, raster, labels)):
            errors += [180, 180]
            continue
        rgb, (width, height) = raster.read_rgb(raster.extent), (raster.width, raster.height)
        for pixels, matrix, azimuth in (
            (np.rot90(rgb, -1), [(0, -1, height), (1, 0, 0)], sun.azimuth + 90),
            (rgb[:, ::-1], [(-1, 0, width), (0, 1, 0)], -sun.azimuth),
        ):
            write_whole(path := args.work / "turned.jpg", encode(np.ascontiguousarray(pixels), ".jpg", 98))
            moved = [label.mapped(np.array(matrix, float)) for label in labels]
            turned = estimate_sun(detector, open_raster(path, gsd=0.5), moved)
            errors.append(abs((turned.azimuth - azimuth + 180) % 360 - 180) if turned else 180)
        middle = image.labels[number % len(image.labels)].centre if image.labels else (width / 2, height / 2)
        card = raster.read_rgb(Window.square(*middle, 280)).copy()
        run = 24 / math.tan(math.radians(sun.elevation))  # the shadow of a tail, 12 m high
        tip = np.multiply((-math.sin(math.radians(sun.azimuth)), math.cos(math.radians(sun.azimuth))), run)
        cv2.arrowedLine(card, (140, 140), (140 + tip).round().astype(int).tolist(), (255, 0, 0), 2, tipLength=0.3)
        cards.append(card)
        captions.append(f"{sun.azimuth:.0f} {sun.elevation:.0f} sure {sun.sureness}")
    save_picture(args.work / "sun.png", contact_sheet(cards[:30], 280, 5, captions))
    print(f"{np.sum(np.array(errors) <= WITHIN)} of {len(errors)} within {WITHIN}°, median {np.median(errors):.1f}°")
    print(f"Open {args.work / 'sun.png'}")


if __name__ == "__main__":
    main()
