"""Pixels a second of SAHI with an untrained YOLO11n, on an image such as `benchmarks/detection.py large` makes.

.venv-interop/bin/python interop/sahi_speed.py IMAGE
"""

import os
import sys
import tempfile
import time

os.environ.update(YOLO_CONFIG_DIR=tempfile.mkdtemp(), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")

import ultralytics
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction

ultralytics.settings.update(sync=False)
model = AutoDetectionModel.from_pretrained("ultralytics", model=ultralytics.YOLO("yolo11n.yaml"), device="cpu")
started = time.perf_counter()
result = get_sliced_prediction(sys.argv[1], model, 640, 640, 0.2, 0.2, perform_standard_pred=False, verbose=0)
print(f"{result.image_width * result.image_height / 1e6 / (time.perf_counter() - started):.1f} megapixels a second")
