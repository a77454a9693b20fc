"""A huge GeoTIFF, many small scenes and a million aircraft, each at a tenth and whole."""

import argparse
import shutil
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

import cv2
import rasterio
from timing import cost, generating

from atss.pictures import resize

PER_TILE = 6


def _job(scenes: dict, count: int, **output: int) -> dict:
    aircraft = [{"type": "airliner", "count": count}]
    # Two aircraft that an edge of these backgrounds cuts would lie inside a mosaic, and be refused.
    scenes = scenes | {"labels": "none", "check_empty": False}
    return {"scenes": [scenes], "aircraft": aircraft, "output": output | {"image": "jpg"}}


def one_scene(backgrounds: list[Path], share: float, folder: Path) -> dict:
    """Tiled and compressed, as imagery of this size is delivered."""
    side, patches = round(50_000 * share**0.5), [cv2.imread(str(path)).transpose(2, 0, 1)[::-1] for path in backgrounds]
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
    storage = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "jpeg", "photometric": "ycbcr"}
    shape = (side, side, 3)
    with rasterio.open(
        folder / "a.tif", "w", "GTiff", *shape, dtype="uint8", bigtiff="yes", **place, **storage
    ) as file:
        for (_, window), patch in zip(file.block_windows(), cycle(patches)):
            file.write(patch[:, : window.height, : window.width], window=window)
    return _job({"path": folder / "a.tif"}, round(PER_TILE * side**2 / 512**2))


def many_scenes(backgrounds: list[Path], share: float, folder: Path) -> dict:
    count = round(10_000 * share)
    for index, source in zip(range(count), cycle(backgrounds)):
        shutil.copyfile(source, folder / f"{index}{source.suffix}")
    return _job({"path": folder, "gsd": 0.5}, PER_TILE * count)


def many_aircraft(backgrounds: list[Path], share: float, folder: Path) -> dict:
    for path in backgrounds:
        cv2.imwrite(str(folder / f"{path.stem}.png"), resize(cv2.imread(str(path)), 192, 192))
    count = round(1_000_000 * share)
    return _job({"path": folder, "gsd": 0.5 * 512 / 192}, count, tiles=count // 8)


def _tenth_and_whole(make: Callable[..., dict], args: argparse.Namespace, work: Path) -> Iterator[str]:
    backgrounds = sorted((args.shared / "data/airbus/empty").iterdir())
    for share in (0.1, 1):
        shutil.rmtree(work, ignore_errors=True)
        (work / "scenes").mkdir(parents=True)
        manifest = make(backgrounds, share, work / "scenes")
        count, taken = manifest["aircraft"][0]["count"], generating(manifest, work, args.workers, memory=True)
        written = sum(path.stat().st_size for path in (work / "out").rglob("*")) / 1e9
        yield (
            f"{make.__name__:14}{count:10,} aircraft {taken.seconds:6.1f} s, "
            f"{1000 * taken.seconds / count:5.2f} ms each, {taken.megabytes:5.0f} MB, "
            f"wrote {written:.2f} GB, driver {taken.driver_share:.1%}"
        )


def scale(args: argparse.Namespace, work: Path) -> Iterator[str]:
    for make in (one_scene, many_scenes):
        yield from _tenth_and_whole(make, args, work)
    shutil.rmtree(work)


def million(args: argparse.Namespace, work: Path) -> Iterator[str]:
    yield from _tenth_and_whole(many_aircraft, args, work)
    for command in (["validate"], ["export", "--format", "yolo", "-o", work / "yolo"]):
        taken = cost("-m", "atss", *command, work / "out", memory=True)
        yield f"{command[0]:14}{taken.seconds:26.1f} s {taken.megabytes:5.0f} MB"
    shutil.rmtree(work)
