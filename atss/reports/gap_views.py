"""What the domain-gap page shows besides its figures."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from atss.aircraft.sightings import Sighting
from atss.reports.statistics import Sample, squared_distances

MAPPED, GALLERY, BINS = 300, 16, 24  # crops of each set on the map, crops in a gallery, bars in a histogram


class Trait(NamedTuple):
    name: str
    unit: str
    advice: str
    low: float
    high: float
    medians: dict[str, float]
    heights: dict[str, list[float]]  # from 0 to 1
    values: dict[str, np.ndarray]


def _trait(name: str, unit: str, advice: str, values: dict[str, np.ndarray]) -> Trait:
    low, high = np.percentile(np.concatenate(list(values.values())), (0.5, 99.5)) + np.array([0, 1e-6])
    shares = {
        key: np.histogram(found.clip(low, high), BINS, (low, high))[0] / len(found) for key, found in values.items()
    }
    tallest = max(share.max() for share in shares.values())
    medians = {key: float(f"{np.median(found):.3g}") for key, found in values.items()}
    return Trait(
        name,
        unit,
        advice,
        low,
        high,
        medians,
        {key: (share / tallest).tolist() for key, share in shares.items()},
        values,
    )


def traits(sets: dict[str, list[Sighting]], pictures: dict[str, np.ndarray]) -> list[Trait]:
    in_metres = all(one.gsd for found in sets.values() for one in found)
    sizes, brightness, sharpness = {}, {}, {}
    for name, found in sets.items():
        sizes[name] = np.array([max(one.label.bbox[2:]) * (one.gsd or 1 if in_metres else 1) for one in found])
        greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures[name]]
        # The fuselage crosses the middle of any box, so no mask is needed.
        brightness[name] = np.array([grey[40:72, 40:72].mean() for grey in greys])
        fine = [cv2.Laplacian(cv2.cvtColor(one.rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F).std() for one in found]
        sharpness[name] = np.array(fine) / [grey.std() + 1 for grey in greys]
    return [
        _trait(
            "size",
            "metres along the box" if in_metres else "pixels along the box",
            "aircraft[].length, aircraft[].type, box_margin",
            sizes,
        ),
        _trait("brightness", "in the middle of the box", "aircraft[].exposure", brightness),
        _trait("sharpness", "fine detail over contrast", "aircraft[].blur, aircraft[].blend, refiner", sharpness),
    ]


def views(
    sets: dict[str, list[Sighting]],
    pictures: dict[str, np.ndarray],
    samples: dict[str, Sample],
    paired: bool,
    seed: int,
) -> dict[str, Any]:
    def card(name: str, index: int) -> dict[str, Any]:
        return {
            "rgb": pictures[name][index],
            "caption": f"{sets[name][index].label.category} in {sets[name][index].file}",
        }

    def spread(name: str, count: int) -> np.ndarray:
        return np.unique(np.linspace(0, len(sets[name]) - 1, count).astype(int))

    chosen = {name: spread(name, MAPPED) for name in sets}
    positions = iter(_map(np.concatenate([samples[name].features[indexes] for name, indexes in chosen.items()]), seed))
    points = {
        name: [card(name, index) | {"at": next(positions)} for index in indexes] for name, indexes in chosen.items()
    }
    distances = squared_distances(samples["synthetic"].features, samples["real"].features)
    return {
        "points": points,
        "means": {name: np.mean([point["at"] for point in found], axis=0) for name, found in points.items()},
        "pairs": [(card("synthetic", index), card("refined", index)) for index in spread("synthetic", 8) if paired],
        "least_real": [card("synthetic", index) for index in np.argsort(-distances.min(1))[:GALLERY]],
        "least_covered": [card("real", index) for index in np.argsort(-distances.min(0))[:GALLERY]],
    }


def _map(features: np.ndarray, seed: int) -> np.ndarray:
    """t-SNE, scaled to lie from 0 to 1."""
    from sklearn.manifold import TSNE

    perplexity = min(30, max((len(features) - 1) / 3, 0.5))
    points = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=seed).fit_transform(features)
    return (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9)
