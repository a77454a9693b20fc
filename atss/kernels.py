"""How the per-pixel loops are compiled. They may assume that no value is NaN, so none may test for it."""

import logging
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event


@cache
def _tell_of_compiling() -> None:
    logging.getLogger(__name__).info("Compiling ATSS's inner loops, which takes about half a minute after an install")


class _Compiling(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("atss."):
            _tell_of_compiling()

    def on_end(self, ended: event.Event) -> None:
        """Many more may follow."""


event.register("numba:compile", _Compiling())

# NumPy's error model leaves no path that raises, which lets Numba drop its reference counting from inner loops.
kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = numba.njit(cache=True, fastmath=True, error_model="numpy", inline="always")
# A bare literal would make a whole expression float64, and a signed index is checked for counting from the end.
f32: Any = np.float32
unsigned: Any = np.uint64


@inlined
def channel(pixel: int, channels: int, index: int) -> int:
    """Its place in a flattened picture. With `channels` known when compiling, a loop takes several pixels at once."""
    return unsigned(pixel) * unsigned(channels) + unsigned(index)


@kernel
def runs_in(layer: np.ndarray) -> np.ndarray:
    """Row, first column and end of each run of float32 values that are not 0. Most of a drawing is 0."""
    height, width = layer.shape
    runs, count = np.empty((height * (width // 2 + 1), 3), np.uint32), 0
    for row in range(height):
        line, column = layer[row].view(np.uint32), 0
        while column < width:
            while column + 16 <= width:  # many at a time
                bits = np.uint32(0)
                for ahead in range(16):
                    bits |= line[unsigned(column + ahead)]
                if bits:
                    break
                column += 16
            while column < width and not line[unsigned(column)]:
                column += 1
            first = column
            while column < width and line[unsigned(column)]:
                column += 1
            if column > first:
                runs[count, 0], runs[count, 1], runs[count, 2] = row, first, column
                count += 1
    return runs[:count]


def warm_up() -> None:
    """Numba takes a third of a second to load its first kernel, whichever that is."""
    runs_in(np.zeros((1, 1), np.float32))
