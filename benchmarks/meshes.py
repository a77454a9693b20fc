"""The A320 from its mesh against the catalogue's: how far their masks overlap, and how fast each is placed."""

import time
from pathlib import Path

import numpy as np
from common import parser

import atss
from atss.aircraft.sources import Order
from atss.labels.masks import rasterise
from atss.labels.read import read_labels
from atss.pipeline.compose.sprite import make_sprite
from atss.pipeline.job.load import load_job
from atss.scenes.window import Window

COUNT, REPEATS, HEADINGS = 3000, 3, range(0, 360, 30)
NAMES = ("mesh", "A320")


def manifest(shared: Path, **keys: object) -> dict:
    own = {"mesh": {"mesh": shared / "data/meshes/A320.glb", "length": 37.6}}
    return {"scenes": [{"path": shared / "data/airbus/empty.json"}], "types": own, "parking": {"equipment": 0}, **keys}


def masks(shared: Path, name: str, folder: Path) -> list[np.ndarray]:
    scene = next(iter(read_labels(shared / "data/airbus/empty.json")))
    exact = [
        {"type": name, "x": 64 + 128 * (n % 4), "y": 64 + 128 * (n // 4), "heading": heading}
        for n, heading in enumerate(HEADINGS)
    ]
    scenes = [{"path": scene.path, "labels": "none", "check_empty": False, "gsd": 0.5}]
    atss.generate(manifest(shared, placements=exact, scenes=scenes), folder, workers=1, overwrite=True)
    labels = [label for image in read_labels(folder) for label in image.labels]
    return [rasterise(label.polygons, Window(0, 0, 512, 512)) > 0 for label in labels]


def whole_job(shared: Path, name: str, folder: Path) -> float:
    """Seconds of processor time."""
    job = manifest(shared, aircraft=[{"type": name, "count": COUNT}], output={"tiles": COUNT // 10, "image": "jpg"})
    start = time.process_time()
    atss.generate(job, folder, workers=1, overwrite=True)
    return time.process_time() - start


def drawing_alone(shared: Path, name: str, _: Path) -> float:
    """The only part that differs: a target, lit and turned into a sprite."""
    (fleet,) = load_job(manifest(shared, aircraft=[{"type": name, "count": 1}])).fleets
    start = time.process_time()
    for seed in range(COUNT):
        target = fleet.source.target(Order(0, 37.6, 35.8, 0.5, seed, False, None))
        make_sprite(target, (0, 0), 2 * np.eye(2), (0.4, 0.3, 0.87), 0.2, levels=None, exposure=1, blur=0.7, hard=False)
    return time.process_time() - start


def main() -> None:
    args = parser(__doc__).parse_args()
    folder = args.work / "meshes"
    pairs = zip(*(masks(args.shared, name, folder) for name in NAMES), strict=True)
    overlaps = [(first & second).sum() / (first | second).sum() for first, second in pairs]
    print(f"IoU at {len(overlaps)} headings: mean {np.mean(overlaps):.2f}, least {min(overlaps):.3f}")
    for measure in (whole_job, drawing_alone):
        times = np.array([[measure(args.shared, name, folder) for name in NAMES] for _ in range(REPEATS)]).min(axis=0)
        rates = ", ".join(f"{name} {COUNT / least:,.0f}" for name, least in zip(NAMES, times, strict=True))
        print(f"{measure.__name__}: {rates} aircraft for each second of processor time")


if __name__ == "__main__":
    main()
