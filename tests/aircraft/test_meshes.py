import itertools
import json
import logging

import cv2
import numpy as np
import pytest
import trimesh
from helpers import annotations, coco, ground, job, read_raster, run, save_json, write_raster
from mesh_files import corners_of, mesh_of
from PIL import Image

import atss
from atss.aircraft.design import MeshType
from atss.aircraft.meshes import folder, read
from atss.aircraft.meshes.facing import find_facing
from atss.aircraft.meshes.picture import draw_model, open_model

SUN = {"sun": {"azimuth": 180, "elevation": 45}}
PUBLISHED = {
    "A320": (37.6, 35.8),
    "A350": (66.8, 64.8),
    "A380": (72.7, 79.8),
    "B737": (37.8, 35.8),
    "B787": (56.7, 60.1),
}


def placed(tmp_path, kind, heading=0, name="mine", out="out", gsd=0.5):
    """The one annotation, its mask, and the tile."""
    scene = write_raster(tmp_path / "scenes/a.png", ground(level=140))
    exact = [{"type": name, "x": 200, "y": 200, "heading": heading}]
    atss.generate(job(scene, 0, SUN | {"gsd": gsd}, types={"mine": kind}, placements=exact), tmp_path / out)
    (entry,) = annotations(tmp_path / out)
    return entry, coco(tmp_path / out).annToMask(entry) > 0, read_raster(next((tmp_path / out).glob("images/*/*.png")))


def drawn(path):
    return draw_model(open_model(MeshType(mesh=path, length=20)), 100)


def colour_at(target, across):
    """On the wing, `across` of the way to the right tip."""
    column = int(target.mask.shape[1] / 2 + across * target.keypoints[3, 0])
    return np.median(target.colour[target.mask[:, column] > 0.99, column], axis=0)


def textured(name="C-130"):
    """Red to port and blue to starboard."""
    mesh = mesh_of(name)
    x = mesh.vertices[:, 0]
    uv = np.c_[(x - x.min()) / np.ptp(x), np.full(len(x), 0.75)]
    pixels = np.zeros((8, 8, 3), np.uint8)
    pixels[:4, :4], pixels[:4, 4:] = (200, 0, 0), (0, 0, 200)
    material = trimesh.visual.material.SimpleMaterial(Image.fromarray(pixels), diffuse=(255, 255, 255, 255))
    mesh.visual = trimesh.visual.TextureVisuals(uv, material)
    return mesh


@pytest.mark.parametrize("name", [*PUBLISHED, "EVTOL", "drone"])
def test_real_meshes_stand_at_their_size_and_heading_with_a_shadow(shared, tmp_path, name):
    length, span = PUBLISHED.get(name, (12, None))
    kind, gsd = {"mesh": shared / f"meshes/{name}.glb", "length": length}, length / 120
    (found,) = atss.types("mine", manifest=job(tmp_path / "a.png", types={"mine": kind})).values()
    assert found["up"] == "+y" and (found["forward"] == "+x" or name == "drone")  # a quadcopter has no nose
    assert found["span"] == pytest.approx(span or found["span"], rel=0.05)
    entry, mask, pixels = placed(tmp_path, kind, heading=90, gsd=gsd)
    nose, left, tail, right = np.reshape(entry["keypoints"], (4, 3))[:, :2]
    assert np.allclose([nose, tail], [(260, 200), (140, 200)], atol=0.6) and left[1] < 200 < right[1]
    assert right[1] - left[1] == pytest.approx(entry["bbox"][3], abs=4)
    assert entry["bbox"][2] == pytest.approx(120, abs=4)
    # The air taxi's outer propellers are thinner than a pixel.
    assert entry["bbox"][3] == pytest.approx(found["span"] / gsd, rel=0.2 if name == "EVTOL" else 0.04)
    shadow = (pixels.mean(axis=2) < 110) & ~mask
    assert shadow.sum() > 0.15 * mask.sum() and np.nonzero(shadow)[0].mean() < 200


def test_the_a320s_mesh_and_the_catalogues_overlap(shared, tmp_path):
    kind = {"mesh": shared / "meshes/A320.glb", "length": 37.6}
    from_mesh, from_numbers = (placed(tmp_path, kind, 30, name, name)[1] for name in ("mine", "A320"))
    assert (from_mesh & from_numbers).sum() / (from_mesh | from_numbers).sum() > 0.7


@pytest.mark.parametrize("name", ["737-800", "F-16", "Rafale", "B-2", "C-130", "Cessna-172", "UH-60", "Mi-8", "MQ-9"])
def test_up_and_forward_are_found_however_the_file_is_turned(name):
    corners = corners_of(name, 96)
    for order, sign in itertools.product(itertools.permutations(range(3)), (1, -1)):
        turn = np.eye(3)[:, order] * 1.0
        turn[1] *= sign
        turn[0] *= np.linalg.det(turn)
        assert np.allclose(find_facing(corners @ turn, None, None).to_aircraft @ turn.T, np.diag([1, -1, 1]))


def test_a_mesh_on_its_back_is_righted_with_a_warning_and_stated_axes_win(tmp_path, caplog):
    mesh_of("737-800").apply_transform(np.diag([-1, 1, -1, 1])).export(tmp_path / "a.stl")
    with caplog.at_level(logging.WARNING):
        assert open_model(MeshType(mesh=tmp_path / "a.stl", length=20)).facing[:2] == ("-z", "+y")
    assert "is a guess" in caplog.text
    assert open_model(MeshType(mesh=tmp_path / "a.stl", length=20, up="Z", forward="-y")).facing[:2] == ("+z", "-y")


def test_a_mesh_at_an_angle_is_refused_since_its_heading_would_be_wrong():
    turn = trimesh.transformations.rotation_matrix(0.5, (0, 0, 1))[:3, :3]
    for name in ("737-800", "F-16", "B-2", "MQ-9"):
        with pytest.raises(atss.AtssError, match="not symmetric"):
            find_facing(corners_of(name) @ turn, None, None)


@pytest.mark.parametrize("suffix", ["glb", "gltf", "obj", "ply", "stl"])
def test_every_format_gives_the_same_outline_and_its_colours_unmirrored(tmp_path, suffix):
    mesh = textured()
    if suffix == "ply":
        mesh.visual = mesh.visual.to_color()
    mesh.export(tmp_path / f"a.{suffix}")
    target = drawn(tmp_path / f"a.{suffix}")
    assert cv2.boundingRect((target.mask > 0.5).view(np.uint8))[2:] == pytest.approx((100 * 40.4 / 29.8, 100), rel=0.04)
    assert target.keypoints[1, 1] < 0  # the wing is ahead of the middle
    if suffix != "stl":
        assert np.allclose([colour_at(target, -0.8), colour_at(target, 0.8)], [(200, 0, 0), (0, 0, 200)], atol=3)


def test_gltf_factors_are_linear_and_clear_parts_are_left_out(tmp_path):
    mesh, disc = mesh_of("C-130"), trimesh.creation.box((64, 40, 0.1)).apply_translation((34, -25, 30))
    for part, factor, mode in ((mesh, (0.214, 0, 1, 1), "OPAQUE"), (disc, (1, 1, 1, 0.1), "BLEND")):
        material = trimesh.visual.material.PBRMaterial(baseColorFactor=np.array(factor, float), alphaMode=mode)
        part.visual = trimesh.visual.TextureVisuals(material=material)
    trimesh.Scene([mesh, disc]).export(tmp_path / "a.glb")
    target = drawn(tmp_path / "a.glb")
    assert colour_at(target, 0.8) == pytest.approx((127, 0, 255), abs=2) and target.mask.mean() < 0.35


def retextured(tmp_path, name):
    """An OBJ in its own folder whose material names this texture, and where the real one is."""
    (tmp_path / "model").mkdir()
    textured().export(tmp_path / "model/a.obj")
    (texture,), (material,) = (list(tmp_path.glob(f"model/*.{suffix}")) for suffix in ("png", "mtl"))
    material.write_text(material.read_text().replace(texture.name, name))
    return tmp_path / "model/a.obj", texture


@pytest.mark.parametrize("name", ["../skin.png", "..\\skin.png", "%2e%2e/skin.png", "{outside}", "link.png"])
def test_nothing_outside_the_meshs_folder_is_read(tmp_path, name):
    mesh, texture = retextured(tmp_path, name.format(outside=tmp_path / "skin.png"))
    (mesh.parent / "link.png").symlink_to(texture.rename(tmp_path / "skin.png"))
    with pytest.raises(atss.AtssError, match="outside its folder"):
        drawn(mesh)


def test_a_gltf_buffer_outside_the_folder_is_refused(tmp_path):
    (tmp_path / "model").mkdir()
    mesh_of("F-16").export(tmp_path / "a.gltf")
    (tmp_path / "model/a.gltf").write_text((tmp_path / "a.gltf").read_text().replace('"gltf_buffer', '"../gltf_buffer'))
    with pytest.raises(atss.AtssError, match="outside its folder"):
        drawn(tmp_path / "model/a.gltf")


def test_a_texture_under_its_authors_path_is_found_beside_the_mesh_and_a_missing_one_is_named(tmp_path, caplog):
    mesh, texture = retextured(tmp_path, "C:\\Users\\jo\\my skin.png")
    texture = texture.rename(mesh.with_name("my skin.png"))
    assert colour_at(drawn(mesh), 0.8) == pytest.approx((0, 0, 200), abs=3)
    next(mesh.parent.glob("*.mtl")).unlink()
    assert np.ptp(colour_at(drawn(mesh), 0.8)) == 0 and ".mtl', which is missing" in caplog.text


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "stl"])
def test_limits_and_damage_are_named(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a.{suffix}"
    mesh_of("F-16").export(path)
    for module, limit, message in (
        (read, "MOST_TRIANGLES", "the limit is 100"),
        (folder, "MOST_BYTES", "over the limit"),
    ):
        with monkeypatch.context() as patch, pytest.raises(atss.AtssError, match=message):
            patch.setattr(module, limit, 100)
            patch.setattr(trimesh, "load_scene", None)  # it is refused before it is parsed
            drawn(path)
    for content in (b"", path.read_bytes()[:150], bytes(range(256))):
        path.write_bytes(content)
        with pytest.raises(atss.AtssError, match=rf"a\.{suffix}: "):
            drawn(path)


def test_compressed_absent_and_unknown_files_are_refused(tmp_path):
    save_json(tmp_path / "a.gltf", {"asset": {"version": "2.0"}, "extensionsRequired": ["KHR_draco_mesh_compression"]})
    for name, message in (("a.gltf", "without compression"), ("b.glb", "no such file"), ("c.fbx", "must be one of")):
        with pytest.raises(atss.AtssError, match=message):
            drawn(tmp_path / name)


def test_a_manifest_draws_its_mesh_the_same_with_any_workers_and_notices_a_new_texture(tmp_path):
    mesh, texture = retextured(tmp_path, "skin.png")
    texture = texture.rename(mesh.with_name("skin.png"))
    own = {"mine": {"mesh": "model/a.obj", "length": 19}}
    scene = write_raster(tmp_path / "a.png")
    manifest = save_json(tmp_path / "job.json", job(scene, 8, kind={"type": "mine"}, types=own, output={"tile": 200}))
    for workers in (1, 2):
        atss.generate(manifest, tmp_path / f"{workers}", workers=workers)
    first, second = ([file.read_bytes() for file in sorted(tmp_path.glob(f"{n}/images/*/*"))] for n in (1, 2))
    assert first == second and atss.validate(tmp_path / "1") == []
    result = run("types", "mine", "--manifest", manifest, "--json", "-o", tmp_path / "types.png")
    assert json.loads(result.stdout)["mine"].items() >= {"up": "+z", "forward": "+y"}.items()
    Image.new("RGB", (4, 4), "green").save(texture)
    with pytest.raises(atss.AtssError, match="overwrite"):
        atss.generate(manifest, tmp_path / "1")
