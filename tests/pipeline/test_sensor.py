"""The sensor and the light: what is measured on a scene, and what is done with it."""

import cv2
import numpy as np
import pytest
from helpers import coco, drawn_chip, ground, job, tile, write_raster
from test_ground import labelled, park, plan_of

import atss
from atss.aircraft.sources import Order
from atss.aircraft.sources.gan import GanSource
from atss.pictures import to_uint8
from atss.scenes.look import measure_look
from atss.scenes.sensor import COSINES, Jpeg, jpeg_steps, light_of, measure_jpeg, value_of

SUN = {"azimuth": 90, "elevation": 35}


def town(sigma=0.8, sharpening=0.0):
    """Roofs of many greys, as a sensor would see them, with a plain square at (256, 256)."""
    rng = np.random.default_rng(1)
    fine = np.kron(rng.integers(50, 190, (13, 13)), np.ones((161, 161)))[:2048, :2048].astype(np.float32)
    fine[640:1408, 640:1408] = 120
    near, far = (cv2.GaussianBlur(fine, (0, 0), 4 * sigma * spread)[::4, ::4] for spread in (1, 2))
    return to_uint8(np.dstack([near + sharpening * (near - far) + rng.normal(0, 1, near.shape)] * 3))


def compressed(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def look_of(pixels):
    return measure_look(pixels, np.ones(pixels.shape[:2], bool))


def painted(folder, pixels, scene=(), **rest):
    """A tile with one aircraft in its middle, and that aircraft's mask."""
    placements = [{"type": "A320", "x": 256, "y": 256, "heading": 0}]
    atss.generate(job(write_raster(folder / "a.png", pixels), 0, scene, placements=placements, **rest), folder / "out")
    dataset = coco(folder / "out")
    return tile(folder / "out", dataset.imgs[1]).astype(int), dataset.annToMask(dataset.anns[1])


def test_the_tone_curve_is_undone_exactly_and_rolls_off():
    values = np.arange(256, dtype=np.float32)
    assert [value_of(light_of(value)) for value in values] == pytest.approx(values, abs=1e-2)
    assert value_of(100.0**2) == pytest.approx(100) and 230 < value_of(255.0**2) < value_of(300.0**2) < 255


@pytest.mark.parametrize("sharpening", [0, 0.5, 1])
def test_sharpening_is_measured(sharpening):
    assert look_of(town(1.0, sharpening)).sharpening == pytest.approx(sharpening, abs=0.25)


@pytest.mark.parametrize(("quality", "left", "top"), [(50, 0, 0), (75, 3, 6), (85, 0, 5)])
def test_compression_is_found_in_the_pixels_wherever_they_were_cut(rng, quality, left, top):
    pixels = to_uint8(ground() + cv2.GaussianBlur(rng.normal(0, 40, (400, 400)), (0, 0), 1.5)[..., None])
    grey = cv2.cvtColor(compressed(pixels, quality), cv2.COLOR_RGB2GRAY).astype(np.float32)
    assert measure_jpeg(grey[top:, left:].copy()) == Jpeg(quality, -left % 8, -top % 8)
    assert look_of(pixels).jpeg is None


@pytest.mark.parametrize("side", [1, 7, 9, 20, 33])
def test_a_tiny_piece_has_a_look(rng, side):
    for shape in ((side, 300, 3), (300, side, 3)):
        assert 0 < look_of(rng.integers(0, 255, shape, np.uint8)).blur <= 1.3


def test_only_a_sharpened_scene_gives_a_dark_rim(tmp_path):
    darkest = []
    for sharpening in (0, 1):
        pixels, mask = painted(tmp_path / str(sharpening), town(1.0, sharpening), shadows=False)
        rim = cv2.dilate(mask, np.ones((9, 9))) > mask
        darkest.append(np.quantile(pixels[rim, 1], 0.1))
    assert darkest[0] > 116 and darkest[1] < 112


def test_an_aircraft_takes_on_its_scenes_compression(tmp_path, rng):
    scene = town() + cv2.GaussianBlur(rng.normal(0, 25, (512, 512)), (0, 0), 1.5)[..., None]
    strays = []
    for name, bare in (("plain", to_uint8(scene)), ("jpeg", compressed(to_uint8(scene), 60))):
        pixels, _ = painted(tmp_path / name, bare)
        grey = cv2.cvtColor(pixels.astype(np.uint8), cv2.COLOR_RGB2GRAY)[224:288, 224:288].astype(np.float32)
        blocks = grey.reshape(8, 8, 8, 8).swapaxes(1, 2)
        multiples = np.abs(COSINES @ blocks @ COSINES.T / jpeg_steps(60)).reshape(64, 64)[:, 1:]
        strays.append(np.abs(multiples - np.rint(multiples))[multiples > 0.5].mean())
    assert strays[0] > 0.2 and strays[1] < 0.1


def test_compression_is_the_same_in_every_tile_that_shows_an_aircraft(tmp_path, rng):
    texture = cv2.GaussianBlur(rng.normal(0, 30, (264, 2808)), (0, 0), 1.5)[..., None]
    bare = compressed(to_uint8(ground(2808, 264) + texture), 70)[5:261, 3:2803]
    manifest = job(write_raster(tmp_path / "a.png", bare), 25, output={"tile": 256, "overlap": 100})
    manifest["placements"] = [{"type": "A320", "x": 1404, "y": 128}]
    first, second = (survey.look.jpeg for survey in plan_of(manifest).surveys)
    assert (first.x % 8, first.y) == (second.x % 8, second.y) == (5, 3)
    atss.generate(manifest, tmp_path / "out")
    whole = np.full((256, 2800, 3), -1)
    for image in coco(tmp_path / "out").imgs.values():
        place, pixels = whole[:, image["window"][0] :][:, :256], tile(tmp_path / "out", image)
        assert ((place == pixels) | (place < 0)).all()
        place[:] = pixels


def with_real_aircraft(folder, shadow, paint=(240, 240, 240)):
    pixels, boxes = ground(800, 400, 150), []
    for x in (100, 250, 400):
        boxes.append(park(pixels, x, 100, 0))
        pixels[70:130, x + 8 : x + 14] = shadow
    pixels[(pixels == 240).all(2)] = paint
    pixels[380:, :60] = 30
    return labelled(folder, pixels, boxes, 2)


def test_shadows_and_whites_follow_the_real_aircraft(tmp_path):
    deep = plan_of(with_real_aircraft(tmp_path, (50, 60, 80), (250, 246, 232)))
    faint = plan_of(with_real_aircraft(tmp_path, (120, 120, 120)))
    for plan, level in ((deep, 63), (faint, 120)):
        darkest = np.mean(plan.surveys[0].look.levels[0])
        assert darkest + (150 - darkest) * plan.scenes[0].ambient ** 0.5 == pytest.approx(level, abs=4)
    look = deep.surveys[0].look
    black, white = np.array(look.levels)
    assert black[2] > black[0] + 20 and (white * look.glare)[0] > (white * look.glare)[2] + 20


def test_a_stated_ambient_is_kept(tmp_path):
    manifest = with_real_aircraft(tmp_path, (50, 50, 50))
    manifest["scenes"][0]["sun"] = SUN | {"ambient": 0.4}
    assert plan_of(manifest).scenes[0].ambient == 0.4


def test_a_wide_scene_with_nothing_dark_in_it_is_overcast(tmp_path):
    pixels = ground(1100, 1100, 150)
    pixels[:100] = 220
    assert plan_of(job(write_raster(tmp_path / "dull.png", pixels))).scenes[0].ambient > 0.6
    pixels[100:130] = 45
    assert plan_of(job(write_raster(tmp_path / "sunny.png", pixels))).scenes[0].ambient < 0.3


def test_an_overcast_shadow_is_faint_and_soft(tmp_path):
    depths, edges = [], []
    for ambient in (0.1, 0.8):
        bare = np.full((512, 512, 3), 150, np.uint8)
        pixels, mask = painted(tmp_path / str(ambient), bare, {"sun": SUN | {"ambient": ambient}})
        loss = (150 - pixels[..., 1])[:, :250]
        away = cv2.dilate(mask, np.ones((13, 13)))[:, :249] == 0
        depths.append(loss.max())
        edges.append(np.abs(np.diff(loss))[away].max() / loss.max())
    assert depths[0] > 50 > 15 > depths[1] > 2 and edges[1] < 0.6 * edges[0]


def gan_paint_against_white(paint, ground_level):
    picture = drawn_chip("A320", side=64)
    picture[..., :3] = np.where(picture[..., 3:] > 127, paint, ground_level)
    target = GanSource(None, 0, 64, "fast", "").target(Order(0, 38, 34, 0.5, 0, False, picture))
    return np.divide(paint, target.levels[1])


@pytest.mark.parametrize("ground_level", [90, 200])
def test_a_gans_cream_paint_is_white_on_any_ground_and_its_grey_stays_grey(ground_level):
    assert gan_paint_against_white((244, 240, 224), ground_level) == pytest.approx([0.94] * 3, abs=0.01)
    assert gan_paint_against_white((110, 110, 110), ground_level).max() < 0.65
