"""What the detector says for each cell of 8×8 pixels, and how an aircraft's geometry is written in it."""

import numpy as np

STRIDE = 8
USUAL_SIZE = 32  # pixels
CLOSE_SIZE = 60  # pixels along the box of an aircraft that is looked at closely
PRESENCE = 0
GEOMETRY = slice(1, 13)  # the box's middle, the logarithms of its sides, and four keypoints
TO_SUN = slice(13, 15)  # in x and y, and as long as it is sure: the parameter of a von Mises distribution
SHADOW_LENGTH = 15  # its logarithm, for a height of 1
CLASSES = 16  # and on
LARGEST_LOG = 3


def middles(height: int, width: int) -> np.ndarray:
    """x and y of each cell."""
    return (np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5).astype(np.float32) * STRIDE


def encode(cells: np.ndarray, boxes: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """A row for each cell. Lengths are shares of the aircraft's size, so that large and small ones count alike."""
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    size = np.sqrt(sides.prod(1, keepdims=True))
    middle = (boxes[:, :2] + boxes[:, 2:]) / 2
    points = (keypoints - cells[:, None]).reshape(-1, 8)
    logs = np.broadcast_to(np.log(sides / USUAL_SIZE), cells.shape)
    return np.concatenate([(middle - cells) / size, logs, points / size], 1)


def decode(cells: np.ndarray, geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes as left, top, right and bottom, and keypoints."""
    sides = USUAL_SIZE * np.exp(geometry[:, 2:4].clip(-LARGEST_LOG, LARGEST_LOG))
    size = np.sqrt(sides.prod(1, keepdims=True))
    middle = cells + geometry[:, :2] * size
    keypoints = cells[:, None] + (geometry[:, 4:] * size).reshape(-1, 4, 2)
    return np.concatenate([middle - sides / 2, middle + sides / 2], 1), keypoints
