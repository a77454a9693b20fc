import pytest
from helpers import ground, write_raster
from label_files import SIDE


@pytest.fixture
def picture(tmp_path):
    """Writes an image of bare ground, each unlike the last."""
    seeds = iter(range(100))
    return lambda name, **profile: write_raster(tmp_path / name, ground(SIDE, SIDE, seed=next(seeds)), **profile)
