"""How good a box SAM gives to a label that is only a point, against the box that a person drew."""

from collections import Counter

import numpy as np
from common import parser

from atss.labels.label import Label
from atss.labels.points import with_boxes
from atss.labels.read import read_labels

SLIP = 0.05  # of the box's size: how far from its middle a click may be


def main() -> None:
    args, rng = parser(__doc__).parse_args(), np.random.default_rng(0)
    for name in ("airbus/train.json", "nwpu/aircraft.json"):
        overlaps, outcomes = [], Counter[str]()
        for image in read_labels(args.shared / "data" / name):
            if outcomes.total() >= 100:
                break
            clicks = (one.centre + SLIP * rng.uniform(-1, 1, 2) * one.bbox[2:] for one in image.labels)
            boxes = with_boxes([Label.outlined("aircraft", click) for click in clicks], image.open(), "auto")
            for drawn, found in zip(image.labels, boxes, strict=True):
                overlaps += [] if found.crowd else [found.overlap(drawn)]
                outcomes["ignored" if found.crowd else "right" if overlaps[-1] >= 0.5 else "wrong"] += 1
        print(f"{name:20}{dict(outcomes)}, median overlap {np.median(overlaps):.2f}", flush=True)


if __name__ == "__main__":
    main()
