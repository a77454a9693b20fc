"""Finding free ground for aircraft in one layout of one block. Pixels are counted from the block's corner."""

import numpy as np

from atss.aircraft.airframes.equipment import GATE, STAND, TAXIWAY
from atss.kernels import f32, inlined, kernel, unsigned
from atss.pipeline.survey.grid import EITHER_WAY, FIELD, ONE_WAY, OPEN, PAVEMENT, PLAIN

X, Y, HEADING, LENGTH, SPAN, ON_LINE, PLACE, COLUMNS = range(8)  # of a parked aircraft
ATTEMPTS, ATTEMPTS_NEAR_REAL = 60, 240  # those search outwards from the real aircraft
BESIDE_REAL = 12  # attempts before those, at an empty stand in a row of real aircraft
FURTHEST_STAND = 3  # from the real one
MOST_MISSES = 8  # in a row, after which the layout counts as full
PAVED = 0.9  # of the ground under an aircraft that must be of the kind wanted, where there are no zones
DIAMOND = 1.05  # that ground: its shares of the half span and the half length add up to less than this
# In metres.
PULL_IN, NOSE_ROOM = 50.0, 2.0  # an aircraft that faces a building this near pulls up to it, and leaves this much
BRIDGE_ROOT = (10.0, 14.0, 18.0, 22.0, 26.0)  # ahead of the nose, where a jet bridge needs a building
VERGE = 35.0  # past the aircraft. Pavement that has ended there on two opposite sides is a taxiway or a runway
REMOTE = 150.0  # from any real aircraft, where no vehicles come


@kernel
def _stands(grid: np.ndarray, cell: int, frame: np.ndarray, inverse: np.ndarray, at: np.ndarray, wanted: tuple) -> bool:
    """Whether every cell under the aircraft's rectangle is free, and its ground is at least of the kind wanted.

    That is all of the rectangle if `strict`, and otherwise most of the diamond between nose, wing tips and tail.
    """
    least, strict = wanted
    needed, limit = (1.0, 3.0) if strict else (PAVED, DIAMOND)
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
    # A little over what the diamond can hold, so that a hopeless spot is dropped early.
    cells = 4 * half_span * half_length / (abs(right_x * ahead_y - right_y * ahead_x) * cell * cell)
    most_unpaved = (1 - needed) * (0.7 * cells + 8)
    x, y = at[X], at[Y]
    first, last = int((x - reach_x) / cell), int((x + reach_x) / cell) + 1
    top, rows = int((y - reach_y) / cell), int((y + reach_y) / cell) + 1 - int((y - reach_y) / cell)
    right_step, ahead_step = f32(right_x * cell / half_span), f32(ahead_x * cell / half_length)
    for turn in range(rows):
        row, blocked = top + (turn * 7919 + rows // 2) % rows, 0  # scattered, so that a bad part is met early
        dx, dy = (first + 0.5) * cell - x, (row + 0.5) * cell - y
        right, ahead = f32((dx * right_x + dy * right_y) / half_span), f32((dx * ahead_x + dy * ahead_y) / half_length)
        for column in range(first, last):
            kind, across, along = grid[unsigned(row), unsigned(column)], abs(right), abs(ahead)
            right, ahead = right + right_step, ahead + ahead_step
            inside = max(across, along) <= f32(1)
            counts = inside & (across + along <= f32(limit))
            under += counts
            preferred += counts & (kind >= least)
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
        apart = np.sqrt(east**2 + north**2)
        if (
            apart
            > (np.sqrt(at[LENGTH] ** 2 + at[SPAN] ** 2) + np.sqrt(other[LENGTH] ** 2 + other[SPAN] ** 2)) / 2
            + 2 * clearance
        ):
            continue
        if apart < (min(at[LENGTH], at[SPAN]) + min(other[LENGTH], other[SPAN])) / 2:
            return False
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
def _offset(frame: np.ndarray, at: np.ndarray, right: float, ahead: float) -> tuple[float, float]:
    """The pixel so many metres to starboard and ahead of an aircraft's middle."""
    sin, cos = np.sin(np.radians(at[HEADING])), np.cos(np.radians(at[HEADING]))
    east, north = right * cos + ahead * sin, ahead * cos - right * sin
    return at[X] + frame[0, 0] * east + frame[0, 1] * north, at[Y] + frame[1, 0] * east + frame[1, 1] * north


@kernel
def _kind_at(ground: tuple, at: np.ndarray, right: float, ahead: float) -> int:
    """Past the block's edge, pavement is taken to go on."""
    grid, _, cell, frame, _ = ground
    x, y = _offset(frame, at, right, ahead)
    is_inside = 0 <= x < grid.shape[1] * cell and 0 <= y < grid.shape[0] * cell
    return grid[int(y / cell), int(x / cell)] if is_inside else PAVEMENT


@kernel
def _beside(frame: np.ndarray, at: np.ndarray, neighbour: np.ndarray, stands: float, spacing: tuple) -> None:
    """So many stands to starboard of a neighbour, noses level."""
    clearance, least_gap, most_gap = spacing
    gap = max(np.random.uniform(least_gap, most_gap) * at[SPAN], clearance + np.random.uniform(1, 3))
    right = stands * ((neighbour[SPAN] + at[SPAN]) / 2 + gap)
    ahead = (neighbour[LENGTH] - at[LENGTH]) / 2 + np.random.uniform(-0.03, 0.03) * at[LENGTH]
    at[X], at[Y] = _offset(frame, neighbour, right, ahead)
    at[HEADING], at[ON_LINE] = neighbour[HEADING] + np.random.uniform(-1.5, 1.5), 0


@kernel
def _row_end(inverse: np.ndarray, members: np.ndarray, side: float) -> int:
    sin, cos = np.sin(np.radians(members[0, HEADING])), np.cos(np.radians(members[0, HEADING]))
    right = members[:, X] * (inverse[0, 0] * cos - inverse[1, 0] * sin)
    right += members[:, Y] * (inverse[0, 1] * cos - inverse[1, 1] * sin)
    return (side * right).argmax()


@kernel
def _nearest(real: np.ndarray, at: np.ndarray) -> int:
    nearest, least = 0, 1e30
    for index in range(len(real)):
        apart = (real[index, X] - at[X]) ** 2 + (real[index, Y] - at[Y]) ** 2
        if apart < least:
            nearest, least = index, apart
    return nearest


@kernel
def _on_spot(at: np.ndarray, spot: np.ndarray, cell: int, real: np.ndarray, lines_up: bool) -> None:
    x, y, axis, on_line = spot[0], spot[1], spot[2], spot[3]
    play = 0.0 if on_line else cell / 2
    at[X], at[Y], at[ON_LINE] = x + np.random.uniform(-play, play), y + np.random.uniform(-play, play), on_line
    if on_line == EITHER_WAY:
        at[HEADING] = axis + 180 * np.random.randint(2)
    elif on_line == ONE_WAY:
        at[HEADING] = axis
    elif lines_up and not on_line and axis >= 0:  # across the zone's long side, so that a row runs along it
        at[HEADING] = axis + 90 + 180 * np.random.randint(2)
    elif lines_up and len(real):
        at[HEADING] = real[_nearest(real, at), HEADING] + np.random.uniform(-3, 3)
    else:
        at[HEADING] = np.random.uniform(0, 360)


@inlined
def _fits(ground: tuple, at: np.ndarray, others: np.ndarray, wanted: tuple, clearance: float) -> bool:
    grid, shown, cell, frame, inverse = ground
    # The cheapest tests first. However it is turned, it covers a circle of its shorter side.
    radius, (rows, columns) = min(at[LENGTH], at[SPAN]) / 2, grid.shape
    across, down = min(at[X], columns * cell - at[X]), min(at[Y], rows * cell - at[Y])
    return (
        across >= radius * max(abs(frame[0, 0]), abs(frame[0, 1]))
        and down >= radius * max(abs(frame[1, 0]), abs(frame[1, 1]))
        and _is_clear(inverse, at, others, clearance)
        and _stands(grid, cell, frame, inverse, at, (OPEN if at[ON_LINE] else wanted[0], wanted[1]))
        and shown[int(at[Y] / cell), int(at[X] / cell)]
    )


@kernel
def _pull_in(ground: tuple, at: np.ndarray, others: np.ndarray, wanted: tuple, clearance: float) -> None:
    """Move an aircraft that fits up to a building ahead of it, if it fits there too."""
    for ahead in np.arange(NOSE_ROOM, PULL_IN, NOSE_ROOM):
        if _kind_at(ground, at, 0.0, at[LENGTH] / 2 + ahead) == OPEN:
            before = at[X], at[Y]
            at[X], at[Y] = _offset(ground[3], at, 0.0, ahead - NOSE_ROOM)
            if not _fits(ground, at, others, wanted, clearance):
                at[X], at[Y] = before
            return


@kernel
def _place_of(ground: tuple, at: np.ndarray, real: np.ndarray) -> int:
    """What the ground around a parked aircraft says that it is: at a gate, on an open stand, or on the move."""
    if _kind_at(ground, at, 0.0, 0.0) < PAVEMENT:
        return STAND
    built = roofed = 0
    for ahead in BRIDGE_ROOT:
        kind = _kind_at(ground, at, -0.35 * at[SPAN], at[LENGTH] / 2 + ahead)
        built += kind == OPEN
        roofed += OPEN <= kind <= PLAIN
    if len(real):
        other, inverse = real[_nearest(real, at)], ground[4]
        dx, dy = other[X] - at[X], other[Y] - at[Y]
        if np.hypot(inverse[0, 0] * dx + inverse[0, 1] * dy, inverse[1, 0] * dx + inverse[1, 1] * dy) > REMOTE:
            return TAXIWAY
    if roofed == len(BRIDGE_ROOT) and 2 * built > roofed:
        return GATE
    for right, ahead in ((1.0, 0.0), (0.7, 0.7), (0.0, 1.0), (-0.7, 0.7)):
        right, ahead = right * (at[SPAN] / 2 + VERGE), ahead * (at[LENGTH] / 2 + VERGE)
        one, opposite = _kind_at(ground, at, right, ahead), _kind_at(ground, at, -right, -ahead)
        if PLAIN <= one <= FIELD and PLAIN <= opposite <= FIELD:
            return TAXIWAY
    return STAND


@kernel
def _park(
    ground: tuple, spots: np.ndarray, standing: np.ndarray, sizes: np.ndarray, rules: tuple, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `sizes` (length, span) that found room: their indexes, and their rows of X to PLACE.

    A spot is x, y, a heading to line up with or -1, and the way of facing on a line, or 0. `shown` marks the cells
    that some tile shows. Where there are `real` aircraft to follow, the spots that are nearest to them come first.
    """
    _, _, cell, frame, inverse = ground
    wanted, in_rows, spacing, real = rules
    clearance, is_zoned = spacing[0], wanted[1]
    attempts = ATTEMPTS_NEAR_REAL if len(real) else ATTEMPTS
    np.random.seed(seed)
    parked = np.empty((len(standing) + len(sizes), COLUMNS))
    parked[: len(standing)] = standing
    placed, count, misses, row_start = np.empty(len(sizes), np.int64), len(standing), 0, -1
    for index in range(len(sizes)):
        at, others = parked[count], parked[:count]
        at[LENGTH], at[SPAN] = sizes[index, 0], sizes[index, 1]
        lines_up = np.random.random() < in_rows
        misses += 1
        beside_real = BESIDE_REAL if lines_up and len(real) else 0
        row_ends = 2 if lines_up and row_start >= 0 and not len(real) else 0
        for attempt in range(beside_real + row_ends + attempts):
            side = 1.0 - 2 * (attempt % 2)
            if attempt < beside_real:
                stands = side * np.random.randint(1, FURTHEST_STAND + 1)
                _beside(frame, at, real[np.random.randint(len(real))], stands, spacing)
            elif attempt < row_ends:
                _beside(frame, at, others[row_start + _row_end(inverse, others[row_start:], side)], side, spacing)
            else:
                searched = ((attempt - beside_real + 1) / attempts) ** 2 if len(real) else 1.0
                spot = spots[int(np.random.random() * searched * len(spots))]
                _on_spot(at, spot, cell, real, lines_up or (is_zoned and np.random.random() < in_rows))
            if _fits(ground, at, others, wanted, clearance):
                if len(real):
                    _pull_in(ground, at, others, wanted, clearance)
                at[PLACE] = STAND if is_zoned else _place_of(ground, at, real)
                row_start = -1 if at[ON_LINE] else count if attempt >= row_ends else row_start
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
            for column in range(COLUMNS):
                parked[first + found[number], column] = rows[number, column]
