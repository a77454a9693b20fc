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
