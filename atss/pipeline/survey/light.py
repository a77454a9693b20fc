"""The light on a block, from the real aircraft in it: how white their paint is, and how dark their shadows are."""

from collections.abc import Sequence

import numpy as np

from atss.scenes.look import DRAWN_WHITE, WHITE_PAINT, Look
from atss.scenes.sensor import light_of

# A box's pixels, from the darkest to the brightest: the core of the shadow, the ground, and the top of the fuselage.
SHADOW, GROUND, PAINT = (0.01, 0.035), (0.4, 0.6), (0.94, 0.99)
FEWEST_AIRCRAFT, MOST_AIRCRAFT = 3, 40
FEWEST_PIXELS, ENOUGH_PIXELS = 400, 4000  # in a box; under the first, no pixel is wholly shadow
GLARE_RANGE = (0.75, 1.4)
MOST_SHADOW_TINT = 20  # levels
DARKEST_AMBIENT = 0.02
# With no aircraft to go by, ground of this many square metres is taken to hold something that casts a shadow, if it
# has any contrast at all: its darkest and palest things differ by this many levels.
LARGE_AREA, SOME_CONTRAST = 500.0**2, 40
NO_DEEP_SHADOW = 0.3  # an ambient share above that of any clear day


def _tones(pixels: np.ndarray) -> np.ndarray:
    """RGB of the SHADOW, the GROUND and the PAINT among some pixels."""
    pixels = pixels[:: max(len(pixels) // ENOUGH_PIXELS, 1)]
    ranked = pixels[np.argsort(pixels.sum(1, dtype=np.uint16), kind="stable")]
    parts = (ranked[int(low * len(ranked)) : int(high * len(ranked)) + 1] for low, high in (SHADOW, GROUND, PAINT))
    return np.array([part.mean(0) for part in parts])


def _ambient(shadow: float, ground: float, black: float) -> float:
    """Values above black go as the square root of the light."""
    return float(np.clip(max(shadow - black, 0) ** 2 / max(ground - black, 1) ** 2, DARKEST_AMBIENT, 1))


def _glare(paints: np.ndarray, look: Look) -> tuple[float, ...]:
    white = np.array(look.levels[1])
    paints = paints[paints.mean(1) >= WHITE_PAINT * min(white.mean(), 255)]
    if len(paints) < FEWEST_AIRCRAFT:
        return look.glare
    seen = np.sqrt([light_of(value) for value in np.median(paints, axis=0).astype(np.float32)])
    return tuple((seen / (DRAWN_WHITE * white)).clip(*GLARE_RANGE).tolist())


def _overcast(rgb: np.ndarray, valid: np.ndarray, black: float) -> float | None:
    """No shadow is darker than the darkest thing in sight, so haze or cloud shows as a lack of anything dark."""
    stride = max(1, round((valid.size / (4 * ENOUGH_PIXELS)) ** 0.5))
    if len(pixels := rgb[::stride, ::stride][valid[::stride, ::stride]]) < FEWEST_PIXELS:
        return None
    darkest, typical, palest = np.percentile(pixels.mean(1), (0.2, 50, 99.8))
    ambient = _ambient(darkest, typical, black)
    return ambient if palest - darkest > SOME_CONTRAST and ambient > NO_DEEP_SHADOW else None


def measure_light(
    look: Look, rgb: np.ndarray, valid: np.ndarray, boxes: Sequence[tuple[slice, slice]], gsd: float
) -> tuple[Look, float | None]:
    """The look with the paint's glare and the shadows' tint, and the sky's share of the light if anything shows it."""
    black = float(np.mean(look.levels[0]))
    seen = [rgb[box][valid[box]] for box in boxes[:: len(boxes) // MOST_AIRCRAFT + 1]]
    tones = np.array([_tones(pixels) for pixels in seen if len(pixels) >= FEWEST_PIXELS])
    if len(tones) < FEWEST_AIRCRAFT:
        return look, _overcast(rgb, valid, black) if valid.size * gsd**2 >= LARGE_AREA else None
    shadow, ground = np.median(tones[:, :2], axis=0)
    ambient = _ambient(shadow.mean(), ground.mean(), black)
    # The black towards which this ground must fade for its shadow to have the colour that was seen.
    kept = ambient**0.5
    tint = (shadow - shadow.mean() - kept * (ground - ground.mean())) / max(1 - kept, 0.1)
    tinted = (black + tint.clip(-MOST_SHADOW_TINT, MOST_SHADOW_TINT)).clip(0)
    return look._replace(levels=(tuple(tinted.tolist()), look.levels[1]), glare=_glare(tones[:, 2], look)), ambient
