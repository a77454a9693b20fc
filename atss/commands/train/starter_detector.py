"""`atss train starter-detector`: the starter detector again, from airframes on drawn ground and nothing else."""

import cmath
import logging
import math
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from atss.aircraft.catalogue import catalogue
from atss.commands.generate import generate
from atss.finding.teaching import Course
from atss.labels.label import DEFAULT_CLASS, LabelledImage
from atss.labels.split_file import SplitFile
from atss.models.budget import Budget
from atss.pictures import encode
from atss.scenes.drawn.cluttered import Drawn, draw_cluttered
from atss.storage.files import write_whole
from atss.storage.kinds import MODEL, RUN
from atss.storage.ownership import Claim
from atss.storage.stores import StrPath
from atss.workers import Workers

SCENES, STEPS = 500, 3500
SCENES_IN_PART, SIDE, WORKING_GSD = 25, 1024, 1.0
RESOLUTIONS = (0.3, 0.4, 0.5, 0.5, 0.5, 0.6, 0.8)
# Aircraft of each family on a square kilometre.
FLEET = {
    "airliner": 22, "widebody": 5, "business": 6, "turboprop": 3, "light": 6, "transport": 4, "tanker": 1,
    "patrol": 1, "bomber": 2, "fighter": 7, "helicopter": 5, "drone": 1, "glider": 1,
}  # fmt: skip
FEWEST_PIXELS = 9
AT_GATES = (("narrowbody", 20), ("narrowbody", 20), ("regional", 16), ("widebody", 32))  # with half a length


def _at_gates(drawn: Drawn, name: str, gsd: float, rng: Random) -> list[dict[str, Any]]:
    """Nose in, among jet bridges and vehicles, where most real airliners stand."""
    placements = []
    for wall, outward in drawn.gates:
        family, half = rng.choice(AT_GATES)
        facing = outward * cmath.rect(1, rng.gauss(0, 0.25))
        at = (wall + facing * (half + rng.uniform(2, 22))) / gsd
        if rng.random() < 0.6 and 0 < at.real < SIDE and 0 < at.imag < SIDE:
            heading = math.degrees(math.atan2(-facing.real, facing.imag))
            place = {"scene": name, "x": at.real, "y": at.imag, "heading": heading}
            placements.append({"type": family, "class": DEFAULT_CLASS} | place)
    return placements


def _fleet(gsd: float, scenes: int, rng: Random) -> list[dict[str, Any]]:
    area, entries = scenes * (SIDE * gsd / 1000) ** 2, []
    for family, density in FLEET.items():
        lengths = [design.length for design in catalogue().values() if family in design.families]
        if lengths and min(lengths) >= FEWEST_PIXELS * gsd:
            for blend, share in (("alpha", 0.85), ("poisson", 0.15)):
                look = {"blend": blend, "exposure": rng.uniform(0.8, 1.25)}
                entries.append({"type": family, "class": DEFAULT_CLASS, "count": round(share * density * area)} | look)
    return entries


def _make_part(number: int, scenes: int, dataset: Path) -> list[LabelledImage]:
    """A small dataset with its own resolution and habits of parking."""
    rng = Random(number)
    gsd = rng.choice(RESOLUTIONS)
    parking = {"ground": rng.choice(("any", "pavement")), "clearance": rng.uniform(0, 3), "equipment": rng.random()}
    manifest: dict[str, Any] = {"seed": number, "scenes": [], "placements": [], "parking": parking}
    manifest |= {"aircraft": _fleet(gsd, scenes, rng), "output": {"tile": SIDE, "image": "jpg"}}
    if not (dataset / RUN).is_file():
        with TemporaryDirectory() as folder:
            for index in range(scenes):
                drawn, path = draw_cluttered(SIDE, gsd, number * SCENES_IN_PART + index), Path(folder, f"{index}.jpg")
                write_whole(path, encode(drawn.rgb, ".jpg", rng.randint(70, 95)))
                sun = {"azimuth": drawn.azimuth, "elevation": drawn.elevation, "ambient": drawn.ambient}
                manifest["scenes"].append(
                    {"path": path, "labels": "none", "check_empty": False, "gsd": gsd, "sun": sun}
                )
                manifest["placements"] += _at_gates(drawn, path.name, gsd, rng)
            logging.disable(logging.WARNING)  # that aircraft stand on grass is no news here
            try:
                generate(manifest, dataset, workers=1, overwrite=True)
            finally:
                logging.disable(logging.NOTSET)
    return list(SplitFile(dataset, "train").images())


def train_starter_detector(
    out: StrPath, *, scenes: int | None = None, steps: int | None = None, device: str = "auto", overwrite: bool = False
) -> Path:
    """Draw datasets into `out`/data, and train `out`/model on them. Running it again resumes."""
    folder, scenes = Path(out), scenes or SCENES
    sizes = [min(SCENES_IN_PART, scenes - start) for start in range(0, scenes, SCENES_IN_PART)]
    tasks = [partial(_make_part, n, size, folder.absolute() / "data" / f"{n}-{size}") for n, size in enumerate(sizes)]
    with Workers(None) as workers:
        if len(tasks) > 1:
            workers.start(__name__)
        images = [image for part in workers.run("Drawing", tasks, len(tasks)) for image in part]
    course = Course([images], [1], [DEFAULT_CLASS], WORKING_GSD, None, 0, is_drawn=True)
    with Claim(folder / "model", MODEL, course.identity, [], overwrite).held() as (outbox, _):
        course.teach(outbox, Budget(steps or STEPS), device)
    return folder / "model"
