"""Whatever befalls the label files, each label is kept on its own image, or its file or image is named."""

import os
import random
import re
import shutil

import pytest
import rasterio
from helpers import UTM, ground, write_raster
from label_files import SIDE, WRITERS

import atss
from atss.labels.matching.settling import REPEATED
from atss.labels.read import Reading
from atss.scenes.raster import open_raster

TRIALS = int(os.environ.get("ATSS_MISHAPS", 40))
NAMES = ("a.tif", "test.tif", "b.2021.tif")


def rename(path, rng):
    name = rng.choice([f"{path.stem} (1)", f"old_{path.stem}", path.stem.upper(), "labels", "notes", "readme"])
    path.rename(path.with_name(name + path.suffix))


def change_extension(path, rng):
    path.rename(path.with_suffix(rng.choice([path.suffix.upper(), path.suffix + ".bak", path.suffix + ".txt", ""])))


def move(path, rng):
    folder = path.parent / rng.choice(["batch 2", "train", "labels", "old/done"])
    folder.mkdir(parents=True, exist_ok=True)
    path.rename(folder / path.name)


def duplicate(path, rng):
    copy = path.parent / rng.choice([f"{path.stem} copy{path.suffix}", f"backup/{path.name}"])
    copy.parent.mkdir(exist_ok=True)
    shutil.copy(path, copy)


def cut_short(path, rng):
    """Not among a row's last fields or at its end, where what is left is a sound file that says less."""
    content = path.read_bytes()
    starts = [0, *(found.end() for found in re.finditer(rb"\n(?=.)", content))]
    path.write_bytes(content[: rng.choice(starts) + rng.randint(1, 5)])


def overwrite_bytes(path, rng):
    content = path.read_bytes()
    at = rng.randrange(len(content))
    path.write_bytes(content[:at] + rng.choice([b"\0" * 4, b"\xff\xfe\xfd"]) + content[at + 3 :])


def spoil_a_number(path, rng):
    content = path.read_bytes()
    if found := list(re.finditer(rb"(?<![\w.:-])\d[\d.]*(?![\w.])", content)):
        start, end = rng.choice(found).span()
        path.write_bytes(content[:start] + rng.choice([b"nan", b"null", b"x", b"1e999"]) + content[end:])


MISHAPS = (rename, change_extension, move, duplicate, cut_short, overwrite_bytes, spoil_a_number)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("never-lost") / "images"
    places = (UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(SIDE * n, 0)} for n in range(3))
    return [
        open_raster(write_raster(folder / name, ground(SIDE, SIDE), **place))
        for name, place in zip(NAMES, places, strict=True)
    ]


@pytest.mark.parametrize("kind", WRITERS)
def test_no_label_is_lost_or_moved_in_silence(scenes, kind):
    folder, finished = scenes[0].path.parents[1] / "labels", 0
    for seed in range(TRIALS):
        rng = random.Random(f"{kind} {seed}")
        truth = {
            name: [(8 + 80 * slot, 8 + 80 * row, rng.randint(20, 60), rng.randint(20, 60)) for slot in range(3)]
            for row, name in enumerate(NAMES)
        }
        shutil.rmtree(folder, ignore_errors=True)
        WRITERS[kind](folder, truth)
        mishaps = rng.sample(MISHAPS, rng.randint(1, 2))
        for mishap in mishaps:
            mishap(rng.choice(sorted(path for path in folder.rglob("*") if path.is_file())), rng)
        story, reading = (seed, [mishap.__name__ for mishap in mishaps]), Reading()
        try:
            images = reading.read(folder, scenes)
        except atss.AtssError as error:
            assert str(folder) in str(error), story
            continue
        finished += 1
        kept = {
            image.path.name: [tuple(round(value) for value in one.bbox) for one in image.labels] for image in images
        }
        assert all(set(own) <= set(truth[name]) and len(set(own)) == len(own) for name, own in kept.items()), story
        faults = [entry for entry in reading.ledger.as_record()["set_aside"] if entry["reason"] != REPEATED]
        if sum(map(len, kept.values())) < 9:
            assert any(str(folder) in place for entry in faults for place in entry["where"]), story
    assert finished >= TRIALS / 10
