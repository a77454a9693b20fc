import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import drawn_chip

import atss

# httpcore2 2.19 overflows on a timeout of more than 24 days, which some machines set to mean none.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 10**6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)

torch.set_num_threads(1)  # the tests themselves run side by side


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["ATSS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("ATSS_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("the real imagery is not here; ATSS_SHARED names the folder that holds data/")
    return folder


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Class folders of transparent pictures, facing any way."""
    folder = tmp_path_factory.mktemp("pictures")
    for name, kind in (("jet", "A320"), ("prop", "C-130")):
        (folder / name).mkdir()
        for seed in range(6):
            rgba = drawn_chip(kind, heading=55 * seed, seed=seed)
            cv2.imwrite(str(folder / name / f"{seed}.png"), cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))
    return folder


@pytest.fixture(scope="session")
def gan(pictures, tmp_path_factory):
    """The starter, fine-tuned a little as it ships."""
    folder = tmp_path_factory.mktemp("gan") / "model"
    return atss.train(pictures, folder, gsd=0.4, steps=10, device="cpu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
