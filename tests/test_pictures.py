import subprocess
import sys

import cv2
import numpy as np
import pytest

from atss.pictures import encode

SMALL_PICTURES = """
import hashlib, numpy as np
from atss.pictures import encode
pictures = np.random.default_rng(0).integers(0, 3, (12000, 20, 30, 3), np.uint8)
print(hashlib.sha256(b"".join(encode(one * np.uint8(n % 80), ".png") for n, one in enumerate(pictures))).hexdigest())
"""


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (300, 517)])
def test_a_png_decodes_to_its_pixels(shape):
    rgb = np.random.default_rng(0).integers(0, 256, (shape[0] + 2, shape[1] + 2, 3), np.uint8)[1:-1, 1:-1]
    assert np.array_equal(cv2.imdecode(np.frombuffer(encode(rgb, ".png"), np.uint8), cv2.IMREAD_COLOR_RGB), rgb)


def test_a_png_has_the_same_bytes_in_every_process():
    assert len({subprocess.check_output([sys.executable, "-c", SMALL_PICTURES]) for _ in range(2)}) == 1
