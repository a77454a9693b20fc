"""What is kept of a scene so that it is known again: in a copy, saved in another format, or under another image."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from atss.scenes.raster import Raster
from atss.storage.files import fingerprint

CELLS = 16  # across a likeness
THUMBNAIL = 256
LARGEST_THUMBNAILED = 2**26  # pixels; a larger scene would take too long to read
FLAT = 0.05  # levels; a cell that differs less from its neighbours says nothing
FEWEST_TELLING = 60  # cells that are not flat
ALIKE = 0.75  # correlation; a resaved copy reaches about 0.95, and unrelated scenes seldom pass 0.35
EDGE_STEP = 4000  # pixels; over more, a scene's edge curves in longitude and latitude


class Trace(NamedTuple):
    name: str  # of the file
    content: str | None  # its fingerprint; a trace with none is known by its name alone
    likeness: str | None = None  # for each cell of a coarse grid: brighter than those beside it, darker, or neither
    footprint: tuple[tuple[float, float], ...] | None = None  # in longitude and latitude


def _likeness(rgb: np.ndarray) -> str | None:
    small = cv2.resize(rgb, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(small.astype(np.float32), (CELLS, CELLS), interpolation=cv2.INTER_AREA).mean(2)
    relief = cv2.Laplacian(cells, -1)[1:-1, 1:-1].ravel()
    signs = np.array([relief > FLAT, relief < -FLAT])
    return np.packbits(signs).tobytes().hex() if signs.sum() >= FEWEST_TELLING else None


def _footprint(raster: Raster) -> tuple[tuple[float, float], ...] | None:
    """A pixel in, so that neighbouring scenes do not touch."""
    if not raster.ground.crs:
        return None
    right, bottom = raster.width - 1, raster.height - 1
    corners = np.array([(1, 1), (right, 1), (right, bottom), (1, bottom)])
    steps = math.ceil(max(right, bottom, 1) / EDGE_STEP)
    ring = np.linspace(corners, np.roll(corners, -1, 0), steps, endpoint=False, axis=1).reshape(-1, 2)
    points = raster.ground.to_lonlat(ring)
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    return tuple(map(tuple, points.round(7).tolist())) if np.isfinite(points).all() else None


def trace_of(raster: Raster, rgb: np.ndarray | None = None) -> Trace:
    """`rgb` is the whole scene, if it has been read already."""
    if rgb is None and raster.width * raster.height <= LARGEST_THUMBNAILED:
        rgb = raster.thumbnail(THUMBNAIL)
    likeness = None if rgb is None else _likeness(rgb)
    return Trace(raster.path.name, fingerprint(raster.path), likeness, _footprint(raster))


def to_records(traces: Iterable[Trace]) -> list[dict[str, Any]]:
    """Each once, in a fixed order."""
    unique = {(trace.content or "", trace.name, trace.footprint or ()): trace for trace in traces}
    return [unique[key]._asdict() for key in sorted(unique)]


def from_records(records: Iterable[Mapping[str, Any]]) -> list[Trace]:
    return [
        Trace(one["name"], one["content"], one.get("likeness"), tuple(map(tuple, one.get("footprint") or ())) or None)
        for one in records
    ]


def seen_by(record: Mapping[str, Any]) -> list[Trace]:
    """From the record of a dataset, a model or a chip store. Format 1 kept only fingerprints."""
    return from_records(record.get("seen", ())) + [Trace("a scene", content) for content in record.get("sources", ())]


class Match(NamedTuple):
    first: int
    second: int
    relation: str  # of the first to the second


def matches(first: Sequence[Trace], second: Sequence[Trace]) -> Iterator[Match]:
    """Pairs that show the same ground. Of several exact copies in `second`, only one is named."""
    if not (first and second):
        return
    by_content = {trace.content: index for index, trace in enumerate(second) if trace.content}
    by_name = {trace.name: index for index, trace in enumerate(second)}
    name_only = {trace.name: index for index, trace in enumerate(second) if not trace.content}
    for index, trace in enumerate(first):
        if trace.content in by_content:
            yield Match(index, by_content[trace.content], "is the same image as")
        elif trace.name in (named := name_only if trace.content else by_name):
            yield Match(index, named[trace.name], "comes from the scene")
    yield from _overlapping(first, second)
    yield from _alike(first, second)


def _overlapping(first: Sequence[Trace], second: Sequence[Trace]) -> Iterator[Match]:
    if not all(any(trace.footprint for trace in traces) for traces in (first, second)):
        return
    import shapely

    def shapes(traces: Sequence[Trace], east: int) -> list[Any]:
        return [shapely.Polygon(np.add(one.footprint, (east, 0))) if one.footprint else None for one in traces]

    tree = shapely.STRtree(shapes(second, 0))
    for east in (0, 360, -360):  # across the antimeridian
        for pair in tree.query(shapes(first, east), "intersects").T.tolist():
            yield Match(pair[0], pair[1], "shows the same ground as")


def _directions(traces: Sequence[Trace]) -> np.ndarray:
    count = (CELLS - 2) ** 2
    found = np.zeros((len(traces), count), np.float32)
    for row, trace in zip(found, traces, strict=True):
        if trace.likeness:
            bits = np.unpackbits(np.frombuffer(bytes.fromhex(trace.likeness), np.uint8)).astype(np.float32)
            row[:] = (bits[:count] - bits[count:]) / bits.sum() ** 0.5
    return found


def _alike(first: Sequence[Trace], second: Sequence[Trace]) -> Iterator[Match]:
    others = _directions(second).T
    for start in range(0, len(first), 1000):
        for row, column in np.argwhere(_directions(first[start : start + 1000]) @ others >= ALIKE).tolist():
            yield Match(start + row, column, "looks the same as")
