"""Inputs that could cost more than their size, each at one size and at ten times that."""

import argparse
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import rasterio

import atss
from atss.pictures import resize
from atss.storage.files import write_json

CRS = "EPSG:32631"


def _geotiff(path: Path, pixels: np.ndarray, east: float = 0) -> rasterio.Affine:
    transform = rasterio.Affine(0.5, 0, 500_000 + east, 0, -0.5, 5_000_000)
    shape = (*pixels.shape[1::-1], 3)
    with rasterio.open(path, "w", "GTiff", *shape, dtype="uint8", crs=CRS, transform=transform, tiled=True) as file:
        file.write(pixels.transpose(2, 0, 1))
    return transform


def placements(patch: np.ndarray, times: int, folder: Path) -> tuple[str, dict]:
    _geotiff(folder / "a.tif", np.tile(patch, (6, 6, 1)))
    spots = [(30 + 38 * (index % 79), 30 + 38 * (index // 79)) for index in range(600 * times)]
    rows = [{"type": "Cessna-172", "x": x, "y": y, "heading": 0} for x, y in spots]
    job = {"scenes": [{"path": folder / "a.tif", "labels": "none"}], "placements": rows}
    return f"{len(rows):,} placements on one scene", job


def shared_layer(patch: np.ndarray, times: int, folder: Path) -> tuple[str, dict]:
    features = []
    for index in range(100 * times):
        transform = _geotiff(folder / f"{index}.tif", np.roll(patch, index, 1)[:256, :256], 128 * index)
        for x in range(10, 210, 40):
            ring = [transform @ corner for corner in ((x, 20), (x + 30, 20), (x + 30, 50), (x, 50), (x, 20))]
            features.append(
                {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
            )
    write_json(folder / "all.geojson", {"type": "FeatureCollection", "features": features})
    scenes = {"path": folder / "*.tif", "labels": {"path": folder / "all.geojson", "crs": CRS}}
    return f"{100 * times:,} scenes that share a GeoJSON", {"scenes": [scenes]}


def large_jpeg(patch: np.ndarray, times: int, folder: Path) -> tuple[str, dict]:
    side = round(12_800 * (times / 10) ** 0.5)
    cv2.imwrite(str(folder / "a.jpg"), np.tile(patch, (25, 25, 1))[:side, :side])
    job = {"scenes": [{"path": folder / "a.jpg", "gsd": 0.5, "labels": "none"}], "output": {"image": "jpg"}}
    return f"a JPEG of {side:,}²", job | {"aircraft": [{"type": "airliner", "count": 300 * times}]}


def crowded_tile(patch: np.ndarray, times: int, folder: Path) -> tuple[str, dict]:
    _geotiff(folder / "a.tif", patch)
    job = {"scenes": [{"path": folder / "a.tif", "labels": "none"}]}
    return f"{times} million aircraft on one tile", job | {"aircraft": [{"type": "A320", "count": times * 10**6}]}


def growth(args: argparse.Namespace, work: Path) -> Iterator[str]:
    """Through the Python function and on one worker, so that starting up hides nothing."""
    patch = resize(cv2.imread(str(min((args.shared / "data/airbus/empty").iterdir()))), 512, 512)
    for make in (placements, shared_layer, large_jpeg, crowded_tile):
        taken = []
        for times in (1, 1, 10):  # the first pays for the imports
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(parents=True)
            name, job = make(patch, times, work)
            started = time.perf_counter()
            atss.generate(job, work / "out", workers=1)
            taken.append(time.perf_counter() - started)
        yield f"{name:40}{taken[2]:6.2f} s, a tenth {taken[1]:6.2f} s: {taken[2] / taken[1]:.1f} times"
    shutil.rmtree(work)
