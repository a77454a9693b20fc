import json
import socket
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rasterio
from click.testing import CliRunner
from pycocotools.coco import COCO

import atss
from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.catalogue import catalogue
from atss.cli import main
from atss.pictures import to_uint8
from atss.pipeline.compose.sprite import make_sprite
from atss.scenes.ground import body_axes
from atss.scenes.window import Window

UTM = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}


def ground(width=400, height=400, level=110, seed=0):
    """Grey pavement with a little texture."""
    rng = np.random.default_rng(seed)
    coarse = cv2.resize(rng.normal(0, 4, (height // 20 + 2, width // 20 + 2)), (width, height))
    return to_uint8(level + coarse[..., None] + rng.normal(0, 1, (height, width, 3)))


def write_raster(path, pixels=None, mask=None, colours=None, **profile):
    pixels = np.atleast_3d(ground() if pixels is None else pixels)
    path.parent.mkdir(parents=True, exist_ok=True)
    driver = profile.pop("driver", {".tif": "GTiff", ".png": "PNG", ".jpg": "JPEG"}.get(path.suffix))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        shape = (pixels.shape[1], pixels.shape[0], pixels.shape[2])
        with rasterio.open(path, "w", driver, *shape, dtype=pixels.dtype, **profile) as file:
            if colours:
                file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
            file.write(pixels.transpose(2, 0, 1))
            if mask is not None:
                file.write_mask(mask)
    return path


def read_raster(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path) as file:
            return file.read().transpose(1, 2, 0)


def job(path, count=4, scene=(), kind=(), **rest):
    """A manifest over one scene."""
    entry = {"path": str(path), "labels": "none"} | ({} if Path(path).suffix == ".tif" else {"gsd": 0.5}) | dict(scene)
    return {"scenes": [entry], "aircraft": [{"type": "A320", "count": count} | dict(kind)] if count else []} | rest


def coco(dataset, split="train"):
    return COCO(dataset / "annotations" / f"instances_{split}.json")


def annotations(dataset):
    return list(coco(dataset).anns.values())


def tile(dataset, image):
    return read_raster(dataset / "images" / "train" / image["file_name"])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def save_json(path, value):
    path.write_text(json.dumps(value))
    return path


def feature_collection(*features):
    made = [
        {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}
        for kind, coordinates, properties in features
    ]
    return {"type": "FeatureCollection", "features": made}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def drawn_chip(kind, heading=0.0, seed=0, side=128):
    """RGBA, with the aircraft in the middle."""
    design = catalogue()[kind]
    metres = max(design.length, design.span) / (0.7 * side)
    target = render_airframe(design, design.length, design.span, metres / 2, seed)
    axes = np.diag([1, -1]) / metres @ body_axes(np.array(heading))
    sprite = make_sprite(target, (side, side), axes, (0.3, 0.3, 0.9), 0.3, levels=None, exposure=1, blur=0, hard=True)
    canvas = np.zeros((2 * side, 2 * side, 4), np.float32)
    canvas[sprite.window.within(Window(0, 0, 0, 0))] = sprite.colour * (1, 1, 1, 255)
    return to_uint8(canvas[side // 2 : -side // 2, side // 2 : -side // 2])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def process(module, *arguments):
    with subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)]) as running:
        try:
            yield running
        finally:
            running.kill()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def real_labels(folder, path, labels, **rest):
    """Run a job on these scenes, into `folder`/ds. For each scene, its real annotations with `class` and `split`."""
    scenes = {"path": folder / path, "default_gsd": 0.5} | ({"labels": folder / labels} if labels else {})
    atss.generate({"scenes": [scenes], "box_margin": 1} | rest, folder / "ds", overwrite=True)
    found = {}
    for file in (folder / "ds/annotations").iterdir():
        split = file.stem.rpartition("_")[2]
        dataset = coco(folder / "ds", split)
        for image in dataset.imgs.values():
            found.setdefault(image["scene"], []).extend(
                one | {"class": dataset.cats[one["category_id"]]["name"], "split": split}
                for one in dataset.imgToAnns[image["id"]]
                if not one["synthetic"]
            )
    return found


def boxes_of(found):
    return {scene: [one["bbox"] for one in own] for scene, own in found.items()}


def ledger(dataset):
    return json.loads((dataset / "run.json").read_text())["labels"]


def overlaps(first, second):
    """Intersection over union, of each COCO box with each."""
    from pycocotools import mask

    return np.reshape(mask.iou(np.array(first, float), np.array(second, float), [0] * len(second)), (len(first), -1))
