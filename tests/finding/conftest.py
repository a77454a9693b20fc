import pytest
from helpers import UTM, annotations, ground, job, read_raster, write_raster

import atss


@pytest.fixture(scope="session")
def airport(tmp_path_factory):
    """A georeferenced scene with twelve aircraft that count as real, and their true labels."""
    folder = tmp_path_factory.mktemp("airport")
    bare = write_raster(folder / "bare.tif", ground(900, 700), **UTM)
    manifest = job(bare, 12, {"sun": {"azimuth": 130, "elevation": 45}}, output={"tile": 1024})
    atss.generate(manifest | {"parking": {"equipment": 0, "clearance": 8}}, folder / "ds")
    pixels = read_raster(next((folder / "ds/images/train").iterdir()))
    return write_raster(folder / "scenes/airport.tif", pixels, **UTM), annotations(folder / "ds")
