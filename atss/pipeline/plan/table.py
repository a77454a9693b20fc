"""The plan's rows: one for each aircraft, in its scene's pixels."""

from typing import Annotated, NamedTuple, get_args

import numpy as np

from atss.pipeline.job.fleets import Fleet

BLENDS = ("alpha", "poisson", "paste")
GROUNDS = ("exact", "zone", "line", "pavement", "other")


class Row(NamedTuple):
    """One aircraft. The plan keeps millions of them in an array of the type `ROW`, with these columns."""

    id: Annotated[int, "i4"]
    fleet: Annotated[int, "i4"]
    variant: Annotated[int, "i4"]
    scene: Annotated[int, "i4"]
    block: Annotated[int, "i4"]
    layout: Annotated[int, "i4"]
    x: Annotated[float, "f8"]
    y: Annotated[float, "f8"]
    heading: Annotated[float, "f8"]
    length: Annotated[float, "f4"]
    span: Annotated[float, "f4"]
    seed: Annotated[int, "u4"]
    blend: Annotated[int, "u1"]  # in BLENDS
    ground: Annotated[int, "u1"]  # in GROUNDS
    batch: Annotated[int, "i4"]  # of the render stage, or -1
    slot: Annotated[int, "i2"]  # in that batch


ROW = np.dtype([(name, get_args(column)[1]) for name, column in Row.__annotations__.items()])


def draw_rows(index: int, fleet: Fleet, count: int, rng: np.random.Generator) -> np.ndarray:
    """Aircraft with everything decided but where they stand."""
    sizes, rows = fleet.sizes, np.zeros(count, ROW)
    rows["fleet"], rows["batch"] = index, -1
    rows["variant"] = variants = rng.choice(len(sizes.odds), count, p=sizes.odds / sizes.odds.sum())
    spread = rng.uniform(1 - sizes.spread, 1 + sizes.spread, count)
    rows["length"] = rng.uniform(*fleet.length, count) if fleet.length else sizes.lengths[variants] * spread
    rows["span"] = rows["length"] * sizes.aspects[variants]
    rows["seed"] = rng.integers(2**32, size=count)
    rows["heading"] = rng.uniform(0, 360, count)
    rows["blend"] = rng.integers(len(BLENDS), size=count) if fleet.blend == "mixed" else BLENDS.index(fleet.blend)
    return rows
