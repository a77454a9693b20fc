"""The plan's rows: one for each aircraft, in its scene's pixels."""

import numpy as np

from atss.pipeline.job import Fleet

BLENDS = ("alpha", "poisson", "paste")
GROUNDS = ("exact", "zone", "line", "pavement", "other")
ROW = np.dtype([
    ("id", "i4"), ("fleet", "i4"), ("variant", "i4"), ("scene", "i4"), ("block", "i4"), ("layout", "i4"),
    ("x", "f8"), ("y", "f8"), ("heading", "f8"), ("length", "f4"), ("span", "f4"),
    ("seed", "u4"), ("blend", "u1"), ("ground", "u1"), ("batch", "i4"), ("slot", "i2"),
])  # fmt: skip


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
