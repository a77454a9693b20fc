"""The choices and defaults that the command line, the manifest and the Python functions share."""

from typing import Literal

SourceName = Literal["airframe", "cutout", "gan"]  # each is a module of atss.aircraft.sources
Format = Literal["coco", "yolo", "yolo-obb", "yolo-seg", "yolo-pose", "dota", "voc", "geojson"]
Split = Literal["train", "val", "test"]
Fit = Literal["fast", "fine", "paper"]
PresetName = Literal["default", "paper"]

GAN_SIZES = (32, 64, 128)
SCRATCH_GAN_SIZE = 32
TRAINING_MINUTES = 20.0
# The paper's λ of 40 comes without its equation, so its scale is unknown. This one is for means over pixels.
REFINER_IDENTITY = 4.0
PREVIEW_TILES = 12
SAMPLE_COUNT = 12
EMBED_COUNT = 8
EMBED_FIT = "fine"
FEATURES = "dinov2"
REPORT_CROPS = 3000
EVALUATION_STEPS = 600
EVALUATION_SEEDS = 3
BOOTSTRAP_MINUTES = 30.0
# On drawn scenes that are new to the starter, 99% of what scores SURE is an aircraft, and 95% reach DOUBTFUL.
SURE = 0.95  # the score from which a found aircraft is taken for one
DOUBTFUL = 0.6  # and that under which it is taken for ground
GC_THRESHOLD = 50_000  # at Python's own, collecting takes a good part of the time to import or to read labels
