"""The ground that aircraft are parked on, as `parking` takes it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from atss.manifest import Parking
from atss.pipeline.survey.grid import PREFERRED, Survey
from atss.pipeline.survey.neighbours import ASPECT, Neighbour, usual_gap
from atss.scenes.window import Window

GAPS = (0.05, 0.35)  # between wing tips in a row, in spans, where no real row shows it
GAP_SPREAD = 0.4  # about the gap in real rows
NEAR, NEAR_WEIGHT = 120.0, 5  # metres from a real aircraft, and how much more such ground is wanted
IN_ROWS = {"single": 0.0, "mixed": 0.7, "rows": 1.0}
LINE_CELLS = 10  # a line counts as a strip this wide, or any apron would take nearly all the aircraft


def _known(survey: Survey) -> list[Neighbour]:
    """The real aircraft whose headings are known. Zones overrule them."""
    return [one for one in survey.neighbours if one.heading is not None and survey.line_spots is None]


def _to_follow(survey: Survey) -> np.ndarray:
    """As parked aircraft."""
    real = [(one.x, one.y, one.heading, one.length, ASPECT * one.length) for one in _known(survey)]
    return np.array(real, float).reshape(-1, 5)


def _gaps(survey: Survey) -> tuple[float, float]:
    gap = usual_gap(known, survey.frame) if (known := _known(survey)) else None
    return GAPS if gap is None else (gap * (1 - GAP_SPREAD), gap * (1 + GAP_SPREAD))


def _cells_from(survey: Survey, real: np.ndarray) -> np.ndarray:
    """For each cell, how many cells away the nearest real aircraft is."""
    elsewhere = np.ones(survey.grid.shape, np.uint8)
    x, y = (real[:, :2] // survey.cell).astype(int).clip(0, np.array(elsewhere.shape[::-1]) - 1).T
    elsewhere[y, x] = 0
    return cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3).astype(np.uint16)


class Setting(NamedTuple):
    ground: tuple
    spots: np.ndarray
    rules: tuple


@dataclass(frozen=True)
class Site:
    """What the layouts of a block share, which is usually everything but their aircraft."""

    survey: Survey
    gsd: float
    tiles: tuple[int, ...]  # those that may show aircraft
    kept_empty: tuple[Window, ...]

    def _shown(self) -> np.ndarray:
        shown = np.zeros(self.survey.grid.shape, bool)
        for index in self.tiles:
            shown[self.survey.cells(self.survey.block.tiles[index])] = True
        return shown

    def room(self, least: int) -> float:
        """Square metres of ground of at least this kind, roughly. Those near real aircraft count several times."""
        survey, cell_metres = self.survey, self.survey.cell * self.gsd
        if least < PREFERRED and survey.line_spots is not None:  # zones are strict
            return 0
        free = self._shown() & (survey.grid >= least)
        cells = np.count_nonzero(free) + (0 if survey.line_spots is None else LINE_CELLS * len(survey.line_spots))
        if len(real := _to_follow(survey)):
            cells += (NEAR_WEIGHT - 1) * np.count_nonzero(free & (_cells_from(survey, real) < NEAR / cell_metres))
        return float(cells * cell_metres**2)

    def _spots(self, free: np.ndarray, real: np.ndarray) -> np.ndarray:
        survey, (rows, columns) = self.survey, np.nonzero(free)
        if len(real):
            order = np.argsort(_cells_from(survey, real)[rows, columns], kind="stable")
            rows, columns = rows[order], columns[order]
        axes = np.full(len(rows), -1) if survey.axes is None else np.nan_to_num(survey.axes[rows, columns], nan=-1)
        spots = np.column_stack([(columns + 0.5) * survey.cell, (rows + 0.5) * survey.cell, axes, np.zeros(len(rows))])
        if survey.line_spots is None:
            return spots
        lines = survey.line_spots - (*survey.block.window[:2], 0, 0)
        return np.concatenate([spots, lines.repeat(LINE_CELLS, axis=0)])

    def setting(self, least: int, rules: Parking) -> Setting:
        """Only for a site that has room."""
        survey, shown, real = self.survey, self._shown(), _to_follow(self.survey)
        grid = survey.grid.copy() if self.kept_empty else survey.grid
        for window in self.kept_empty:
            grid[survey.cells(window)] = 0
        wanted, spacing = (least, survey.line_spots is not None), (float(rules.clearance), *_gaps(survey))
        return Setting(
            (grid, shown, survey.cell, survey.frame, np.linalg.inv(survey.frame)),
            self._spots(shown & (survey.grid >= least), real),
            (wanted, IN_ROWS[rules.arrangement], spacing, real),
        )
