"""How often the gap report's `finding` is right: on random halves of real aircraft, and against bare ground."""

from collections import Counter
from dataclasses import replace

import numpy as np
from common import parser

from atss.aircraft.sightings import Sighting, sightings
from atss.labels.label import Label
from atss.labels.read import read_labels
from atss.pictures import resize
from atss.reports import gap_figures
from atss.reports.features import SIDE, Extractor
from atss.reports.finding import conclude
from atss.reports.probe import told_apart
from atss.reports.statistics import Sample

SIZES, SPLITS = (30, 100, 500), 20
Crops = tuple[list[Sighting], np.ndarray]


def with_features(found: list[Sighting]) -> Crops:
    return found, Extractor("dinov2", "auto")(np.stack([resize(one.rgb, SIDE, SIDE) for one in found]))


def some(crops: Crops, allowed: np.ndarray, count: int, rng: np.random.Generator) -> Crops:
    chosen = rng.permutation(np.flatnonzero(allowed))[:count]
    return [crops[0][index] for index in chosen], crops[1][chosen]


def finding(real: Crops, other: Crops) -> str:
    x, y = (Sample.of(features, [one.scene for one in found]) for found, features in (real, other))
    mmd = gap_figures.figures({"real": x, "synthetic": y}, False, 0)["mmd"]
    probe = told_apart(real[0], other[0], np.concatenate([real[1], other[1]]))
    return conclude(real[0], other[0], probe, mmd["synthetic_real"], mmd["real_real"]).name


def main() -> None:
    data, rng = parser(__doc__).parse_args().shared / "data", np.random.default_rng(0)
    sizes = [label.bbox[2:] for image in read_labels(data / "airbus/train.json") for label in image.labels]
    windows = [
        replace(image, labels=[Label("", (*rng.uniform(20, 330, 2), *rng.choice(sizes))) for _ in range(5)])
        for image in read_labels(data / "airbus/empty.json")
    ]
    bare = with_features(sightings(windows, 3000, 0))
    for name in ("airbus/train.json", "nwpu/aircraft.json"):
        real = with_features(sightings(read_labels(data / name), 3000, 0))
        scenes = np.unique([one.scene for one in real[0]], return_inverse=True)[1]
        for size in SIZES:
            halves, against_ground = Counter(), Counter()
            for _ in range(SPLITS):
                in_first = rng.permutation(scenes.max() + 1)[scenes] % 2 == 0
                first = some(real, in_first, size, rng)
                halves[finding(first, some(real, ~in_first, size, rng))] += 1
                against_ground[finding(first, some(bare, np.ones(len(bare[0])), size, rng))] += 1
            print(f"{name:20}{size:4}  halves {dict(halves)}  bare ground {dict(against_ground)}", flush=True)


if __name__ == "__main__":
    main()
