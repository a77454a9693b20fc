import numpy as np
import pytest
from helpers import UTM, annotations, coco, ground, job, read_raster, write_raster
from mesh_files import mesh_of

import atss
from atss.aircraft.catalogue import catalogue

SOUTH = {"sun": {"azimuth": 180, "elevation": 40, "ambient": 0.15}}
SPOTS = [(70 + 130 * (n % 3), 70 + 130 * (n // 3)) for n in range(9)]


def made(tmp_path, out, kind, **rest):
    """Nine aircraft, each with its annotation and mask, and the tile."""
    scene = write_raster(tmp_path / "scenes/a.png", ground(level=140))
    exact = [{"type": "Su-33", "x": x, "y": y, "heading": 40 * n} | kind for n, (x, y) in enumerate(SPOTS)]
    atss.generate(job(scene, 0, SOUTH | {"gsd": 0.3}, placements=exact, **rest), tmp_path / out)
    assert atss.validate(tmp_path / out) == []
    dataset = coco(tmp_path / out)
    found = [(entry, dataset.annToMask(entry) > 0) for entry in dataset.anns.values()]
    return found, read_raster(next((tmp_path / out).glob("images/*/*.png"))).astype(float)


def own(**types):
    return atss.load_manifest({"scenes": [{"path": "a.tif"}], "types": types}).types


def test_one_key_changes_a_catalogue_type_or_a_family():
    assert own(**{"su 27": {"paint": "dark"}}) == {
        "Su-27": catalogue()["Su-27"].model_copy(update={"paint": ("dark",)})
    }
    both = own(bomber={"paint": "sand"}, **{"B-1B": {"swept_span": None}})
    assert len(both) == 7 and (both["B-1"].paint, both["B-1"].swept_span, both["B-1"].planform) == (
        ("sand",),
        None,
        "B-1",
    )


def test_like_starts_a_new_type_and_a_whole_entry_stands_alone():
    types = own(mine={"like": "Mi-8", "length": 30}, **{"F-16": {"length": 15, "span": 10}, "F-15": {"sweep": 20}})
    assert (types["mine"].planform, types["mine"].span, types["mine"].families) == ("Mi-8", 21.3, ())
    assert types["F-16"].planform is None and (types["F-15"].planform, types["F-15"].tail) == (None, "twin")
    assert own(**{name: kind.model_dump(mode="json", exclude_none=True) for name, kind in types.items()}) == types


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"Su-72": {"paint": "dark"}}, "Su-72: no type.*needs `length` and `span`"),
        ({"Su-27": {"paint": "woodlnd"}}, "Su-27.paint.*Did you mean 'woodland'"),
        ({"Su-27": {"paint": None}}, "needs quotes"),
        ({"Su-27": {"pant": "dark"}}, "Did you mean 'paint'"),
        ({"Mi-8": {"sweep": 3}}, "does not apply to a helicopter"),
        ({"a": {"like": "fighter"}}, "must name one type"),
        ({"a": {"length": 9, "span": 9, "planform": "A320"}}, "no planform"),
        ({"a": {"length": 9, "span": 9, "wing": "rotor"}}, "`like`"),
        ({"a": {"mesh": "a.glb"}}, r"types\.a\.length: this key is required"),
        ({"a": {"mesh": "a.glb", "length": 9, "up": "y", "forward": "-y"}}, "different axes"),
        ({"a": {"mesh": "s3://bucket/a.glb", "length": 9}}, "local path"),
    ],
)
def test_bad_types_are_named(types, message):
    with pytest.raises(atss.AtssError, match=message):
        own(**types)


@pytest.mark.parametrize("source", ["airframe", "cutout", "mesh"])
def test_paint_on_an_entry_of_any_source(tmp_path, pictures, source):
    kind, rest = {"paint": "#20c020"}, {}
    if source == "cutout":
        kind, rest = kind | {"type": "jet", "source": "cutout", "length": 20}, {"examples": pictures}
    elif source == "mesh":
        mesh_of("F-16").export(tmp_path / "a.stl")
        kind, rest = kind | {"type": "mine"}, {"types": {"mine": {"mesh": tmp_path / "a.stl", "length": 20}}}
    found, pixels = made(tmp_path, "out", kind, box_margin=1, **rest)
    for _, mask in found:
        red, green, blue = pixels[mask].mean(axis=0)
        assert green > 1.4 * max(red, blue)


def test_a_shelter_leaves_only_what_can_be_seen_in_the_label(tmp_path):
    (whole, _), (partial, pixels) = (made(tmp_path, f"{n}", {"sheltered": n, "paint": "#ff0000"}) for n in (0, 1))
    redness = pixels[..., 0] - pixels[..., 1]
    for (before, full), (entry, mask) in zip(whole, partial, strict=True):
        assert entry["visible"] == pytest.approx(mask.sum() / full.sum(), abs=0.03) and 0.05 < entry["visible"] < 0.97
        assert (mask & ~full).sum() < 0.06 * full.sum() and entry["state"] == "sheltered"
        assert np.median(redness[mask]) > 25 and abs(np.median(redness[full & ~mask])) < 20
        assert np.allclose(
            np.reshape(entry["keypoints"], (4, 3))[:, :2], np.reshape(before["keypoints"], (4, 3))[:, :2]
        )
        assert sorted(entry["keypoints"][2::6]) == [1, 2]  # one end is under the roof


def test_covers_and_a_walls_shadow_change_pixels_and_no_label(tmp_path):
    plain, bare = made(tmp_path, "plain", {"paint": "#c03030"})
    for state in ("covered", "shaded"):
        found, pixels = made(tmp_path, state, {state: 1, "paint": "#c03030"})
        change = [(pixels - bare)[mask] for _, mask in found]
        for (_, full), (entry, mask) in zip(plain, found, strict=True):
            assert entry["visible"] == 1 and (mask ^ full).sum() < 0.12 * full.sum()
        assert np.mean([(np.abs(one).max(axis=1) > 25).mean() for one in change]) > 0.1
    assert np.concatenate(change).mean() < -5


def test_a_share_is_folded_and_only_types_that_can_be(tmp_path):
    scene = write_raster(tmp_path / "a.png", ground(800, 800))
    atss.generate(job(scene, 80, kind={"type": "helicopter", "folded": 0.6}, output={"tile": 800}), tmp_path / "out")
    folded = [entry for entry in annotations(tmp_path / "out") if entry.get("state") == "folded"]
    assert 5 < len(folded) < 40 and {entry["type"] for entry in folded} <= {"UH-60", "CH-47", "CH-53", "Ka-27", "V-22"}
    with pytest.raises(atss.AtssError, match="no wings or blades that fold"):
        atss.generate(job(scene, kind={"type": "C-17", "folded": 1}), tmp_path / "none")


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_conditions_change_every_band_and_leave_labels_nodata_and_held_out_scenes(tmp_path, dtype):
    scale, nodata = {"uint8": (1, 0), "uint16": (12, 0), "float32": (1 / 255, np.nan)}[dtype]
    for seed, name in enumerate("ab"):
        pixels = (ground(level=90, seed=seed)[..., [0, 1, 2, 1]].astype(float) * scale).astype(dtype)
        pixels[100:140, 100:140], pixels[:, :40] = 250 * scale, nodata
        place = UTM | {"transform": UTM["transform"] @ UTM["transform"].translation(5000 * seed, 0)}
        write_raster(tmp_path / f"{name}.tif", pixels, nodata=nodata, photometric="minisblack", **place)
    manifest = job(tmp_path / "a.tif", 3, output={"image": "tif"})
    manifest["scenes"].append({"path": tmp_path / "b.tif", "labels": "none", "split": "val"})
    atss.generate(manifest, tmp_path / "clear")
    atss.generate(manifest | {"conditions": {"haze": 0.4, "cloud": 0.3, "noise": 2, "coarser": 2}}, tmp_path / "hazy")
    assert annotations(tmp_path / "clear") == annotations(tmp_path / "hazy")
    (clear, clear_val), (hazy, hazy_val) = (
        [read_raster(path).astype(float) for path in sorted(tmp_path.glob(f"{name}/images/*/*.tif"))]
        for name in ("clear", "hazy")
    )
    assert np.array_equal(clear_val, hazy_val, equal_nan=True) and np.array_equal(
        clear[:, :40], hazy[:, :40], equal_nan=True
    )
    assert (hazy[200:, 40:].mean(axis=(0, 1)) > 1.2 * clear[200:, 40:].mean(axis=(0, 1))).all()
    assert hazy[:, 40].mean() == pytest.approx(hazy[:, 44].mean(), rel=0.03)  # nodata does not bleed in


def test_coarser_pixels_move_nothing_and_each_tile_draws_its_own_haze(tmp_path):
    pixels = np.full((400, 400, 3), 60, np.uint8)
    pixels[91:120, 51:90] = 220
    manifest = job(write_raster(tmp_path / "a.png", pixels), 0, output={"tile": 200})
    atss.generate(manifest | {"conditions": {"coarser": 3.3, "haze": [0, 0.6]}}, tmp_path / "out")
    tiles = [read_raster(path)[..., 1].astype(float) for path in sorted(tmp_path.glob("out/images/*/*.png"))]
    assert len({tile[0, 0] for tile in tiles}) == 4
    patch = max((tile - tile[0, 0] for tile in tiles), key=np.max)
    assert [(index * patch).sum() / patch.sum() for index in np.indices(patch.shape)] == pytest.approx(
        [105, 70], abs=0.1
    )
    assert np.abs(np.diff(patch[105])).max() < 0.4 * patch.max()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"conditions": {"coarser": 8}}, "would leave 'F-16'"),
        ({"conditions": {"haze": [0.4, 0.1]}}, r"\[least, most\]"),
        ({"conditions": {"haze": 0.9}}, "0.6"),
        ({"conditions": {"haze": 0.1}, "output": {"image": "cog"}}, "whole scenes"),
    ],
)
def test_conditions_that_would_hide_aircraft_are_refused(tmp_path, keys, message):
    with pytest.raises(atss.AtssError, match=message):
        atss.generate(job(write_raster(tmp_path / "a.png"), kind={"type": "F-16"}, **keys), tmp_path / "out")
