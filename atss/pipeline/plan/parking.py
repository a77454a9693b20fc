"""Finding free ground for aircraft in one layout of one block. Pixels are counted from the block's corner."""

import numpy as np

from atss.kernels import kernel, unsigned
from atss.pipeline.survey.grid import EITHER_WAY, ONE_WAY, OPEN, PREFERRED

X, Y, HEADING, LENGTH, SPAN, ON_LINE = range(6)  # columns of a parked aircraft
ATTEMPTS = 60
MOST_MISSES = 8  # in a row, after which the layout counts as full


@kernel
def _stands(grid: np.ndarray, cell: int, frame: np.ndarray, inverse: np.ndarray, at: np.ndarray, needed: float) -> bool:
    """Whether every cell under the aircraft's rectangle is free, and `needed` of them preferred."""
    sin, cos = np.sin(np.radians(at[HEADING])), np.cos(np.radians(at[HEADING]))
    half_span, half_length = at[SPAN] / 2, at[LENGTH] / 2
    reach_x = (
        abs(frame[0, 0] * cos - frame[0, 1] * sin) * half_span
        + abs(frame[0, 0] * sin + frame[0, 1] * cos) * half_length
    )
    reach_y = (
        abs(frame[1, 0] * cos - frame[1, 1] * sin) * half_span
        + abs(frame[1, 0] * sin + frame[1, 1] * cos) * half_length
    )
    if (
        at[X] < reach_x
        or at[Y] < reach_y
        or at[X] + reach_x >= grid.shape[1] * cell
        or at[Y] + reach_y >= grid.shape[0] * cell
    ):
        return False
    # Metres to starboard and ahead, for a step of one pixel in x and in y.
    right_x, right_y = inverse[0, 0] * cos - inverse[1, 0] * sin, inverse[0, 1] * cos - inverse[1, 1] * sin
    ahead_x, ahead_y = inverse[0, 0] * sin + inverse[1, 0] * cos, inverse[0, 1] * sin + inverse[1, 1] * cos
    half_span += (abs(right_x) + abs(right_y)) * cell / 2
    half_length += (abs(ahead_x) + abs(ahead_y)) * cell / 2
    under = preferred = 0
    # A little over what the rectangle can hold, so that a hopeless spot is dropped early.
    cells = 4 * half_span * half_length / (abs(right_x * ahead_y - right_y * ahead_x) * cell * cell)
    most_unpaved = (1 - needed) * (1.2 * cells + 8) + 1e9 * (needed == 0)
    x, y = at[X], at[Y]
    first, last = int((x - reach_x) / cell), int((x + reach_x) / cell) + 1
    for row in range(int((y - reach_y) / cell), int((y + reach_y) / cell) + 1):
        dy, blocked = (row + 0.5) * cell - y, 0
        for column in range(first, last):  # with no branch, so that it runs several cells at a time
            dx, kind = (column + 0.5) * cell - x, grid[unsigned(row), unsigned(column)]
            inside = (abs(dx * right_x + dy * right_y) <= half_span) & (abs(dx * ahead_x + dy * ahead_y) <= half_length)
            under += inside
            preferred += inside & (kind == PREFERRED)
            blocked += inside & (kind < OPEN)
        if blocked or under - preferred > most_unpaved:
            return False
    return preferred >= needed * under


@kernel
def _is_clear(inverse: np.ndarray, at: np.ndarray, others: np.ndarray, clearance: float) -> bool:
    """Two rectangles are apart if they are apart along one of their four axes."""
    for index in range(len(others)):
        other = others[index]
        dx, dy = other[X] - at[X], other[Y] - at[Y]
        east, north = inverse[0, 0] * dx + inverse[0, 1] * dy, inverse[1, 0] * dx + inverse[1, 1] * dy
        if east**2 + north**2 > ((at[LENGTH] + at[SPAN] + other[LENGTH] + other[SPAN]) / 2 + 2 * clearance) ** 2:
            continue
        between = np.radians(other[HEADING] - at[HEADING])
        along, across, gap = abs(np.cos(between)), abs(np.sin(between)), -1.0
        for own, far in ((at, other), (other, at)):
            sin, cos = np.sin(np.radians(own[HEADING])), np.cos(np.radians(own[HEADING]))
            gap = max(gap, abs(east * cos - north * sin) - (own[SPAN] + far[SPAN] * along + far[LENGTH] * across) / 2)
            gap = max(gap, abs(east * sin + north * cos) - (own[LENGTH] + far[LENGTH] * along + far[SPAN] * across) / 2)
        if gap < clearance:
            return False
    return True


@kernel
def _beside(frame: np.ndarray, at: np.ndarray, neighbour: np.ndarray, side: float, clearance: float) -> None:
    """Wing tip to wing tip with a neighbour, noses level."""
    sin, cos = np.sin(np.radians(neighbour[HEADING])), np.cos(np.radians(neighbour[HEADING]))
    right = side * ((neighbour[SPAN] + at[SPAN]) / 2 + clearance + np.random.uniform(1, 0.25 * at[SPAN] + 1))
    ahead = (neighbour[LENGTH] - at[LENGTH]) / 2 + np.random.uniform(-0.03, 0.03) * at[LENGTH]
    east, north = right * cos + ahead * sin, ahead * cos - right * sin
    at[X] = neighbour[X] + frame[0, 0] * east + frame[0, 1] * north
    at[Y] = neighbour[Y] + frame[1, 0] * east + frame[1, 1] * north
    at[HEADING], at[ON_LINE] = neighbour[HEADING] + np.random.uniform(-1.5, 1.5), 0


@kernel
def _park(
    ground: tuple, spots: np.ndarray, standing: np.ndarray, sizes: np.ndarray, rules: tuple, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `sizes` (length, span) that found room: their indexes, and their rows of X to ON_LINE.

    A spot is x, y, a heading to line up with or -1, and the way of facing on a line, or 0. `shown` marks the cells
    that some tile shows.
    """
    grid, shown, cell, frame, inverse = ground
    needed, in_rows, clearance = rules
    np.random.seed(seed)
    parked = np.empty((len(standing) + len(sizes), 6))
    parked[: len(standing)] = standing
    placed, count, misses, row_start = np.empty(len(sizes), np.int64), len(standing), 0, -1
    for index in range(len(sizes)):
        at = parked[count]
        at[LENGTH], at[SPAN] = sizes[index, 0], sizes[index, 1]
        joins = row_start >= 0 and np.random.random() < in_rows
        misses += 1
        for attempt in range(0 if joins else 2, ATTEMPTS):
            if attempt < 2:
                members = parked[row_start:count]
                sin, cos = np.sin(np.radians(members[0, HEADING])), np.cos(np.radians(members[0, HEADING]))
                right = members[:, X] * (inverse[0, 0] * cos - inverse[1, 0] * sin)
                right += members[:, Y] * (inverse[0, 1] * cos - inverse[1, 1] * sin)
                _beside(frame, at, members[right.argmin() if attempt else right.argmax()], 1.0 - 2 * attempt, clearance)
            else:
                x, y, axis, on_line = spots[np.random.randint(len(spots))]
                play = 0.0 if on_line else cell / 2
                at[X], at[Y], at[ON_LINE] = (
                    x + np.random.uniform(-play, play),
                    y + np.random.uniform(-play, play),
                    on_line,
                )
                if on_line == EITHER_WAY:
                    at[HEADING] = axis + 180 * np.random.randint(2)
                elif on_line == ONE_WAY:
                    at[HEADING] = axis
                elif on_line or axis < 0 or (not joins and np.random.random() > in_rows):
                    at[HEADING] = np.random.uniform(0, 360)
                else:  # across the zone's long side, so that a row runs along it
                    at[HEADING] = axis + 90 + 180 * np.random.randint(2)
            if (
                _is_clear(inverse, at, parked[:count], clearance)  # the cheapest test first
                and _stands(grid, cell, frame, inverse, at, 0.0 if at[ON_LINE] else needed)
                and shown[int(at[Y] / cell), int(at[X] / cell)]
            ):
                row_start = -1 if at[ON_LINE] else count if attempt >= 2 else row_start
                placed[count - len(standing)] = index
                count, misses = count + 1, 0
                break
        if misses == MOST_MISSES:
            break
    return placed[: count - len(standing)], parked[len(standing) : count]


@kernel
def park_lots(
    ground: tuple,
    spots: np.ndarray,
    rules: tuple,
    orders: np.ndarray,
    standing: np.ndarray,
    sizes: np.ndarray,
    placed: np.ndarray,
    parked: np.ndarray,
) -> None:
    """Fill in `placed` and `parked`. Each order is a lot's seed, its range of `standing` and its range of `sizes`."""
    for seed, first_standing, last_standing, first, last in orders:
        found, rows = _park(ground, spots, standing[first_standing:last_standing], sizes[first:last], rules, seed)
        for number in range(len(found)):
            placed[first + found[number]] = True
            for column in range(6):
                parked[first + found[number], column] = rows[number, column]
