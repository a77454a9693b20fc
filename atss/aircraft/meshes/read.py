"""A mesh file as coloured triangles, through trimesh."""

import io
import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from atss.aircraft.meshes.folder import MeshFolder
from atss.errors import AtssError, about

KINDS = ("glb", "gltf", "obj", "ply", "stl")
MOST_TRIANGLES = 1_000_000
MOST_TEXELS = 8192**2
KEPT_TEXTURE_SIDE = 1024  # no satellite sees more
COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
GAMMA = 2.2  # glTF's factors and vertex colours are linear in light, and its textures are not
GLB_JSON_START, STL_HEADER, STL_TRIANGLE = 20, 84, 50  # bytes

log = logging.getLogger(__name__)


class Part(NamedTuple):
    """Triangles that share a material."""

    corners: np.ndarray  # triangle, corner, axis
    tint: np.ndarray | None  # triangle, corner, RGB from 0 to 1
    texture: np.ndarray | None = None  # RGBA, which the tint multiplies
    uv: np.ndarray | None = None  # triangle, corner, 2


class Mesh(NamedTuple):
    parts: list[Part]
    files: list[Path]

    @property
    def corners(self) -> np.ndarray:
        return np.concatenate([part.corners for part in self.parts])

    @property
    def has_colour(self) -> bool:
        return any(part.tint is not None for part in self.parts)


def texels(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """From 0 to 1. A texture repeats, and v runs up it."""
    height, width = texture.shape[:2]
    u, v = np.where(uv == 1, 1, uv % 1).T
    return texture[((1 - v) * (height - 1)).round().astype(int), (u * (width - 1)).round().astype(int)] / 255


def _check_count(triangles: int) -> None:
    if triangles > MOST_TRIANGLES:
        raise AtssError(f"it has at least {triangles:,} triangles, and the limit is {MOST_TRIANGLES:,}. Decimate it.")


def _declared_triangles(data: bytes, kind: str) -> int:
    """A count that needs no parsing, so that a huge file is refused at once. It may be too low."""
    if kind == "obj":
        return data.count(b"\nf ")
    if kind == "stl":
        return data.count(b"endfacet") if b"endfacet" in data[:1000] else (len(data) - STL_HEADER) // STL_TRIANGLE
    if kind == "ply":
        declared = re.search(rb"element face +(\d+)", data[:10_000])
        return int(declared[1]) if declared else 0
    if kind == "glb":
        length = int.from_bytes(data[12:16], "little")
        data = data[GLB_JSON_START : GLB_JSON_START + length]
    header = json.loads(data)
    if needed := COMPRESSIONS.intersection(header.get("extensionsRequired", ())):  # trimesh would read zeros
        raise AtssError(f"it is compressed with {min(needed)}. Export it without compression.")
    return max((accessor["count"] // 3 for accessor in header.get("accessors", ())), default=0)


def _texture(image: Any) -> np.ndarray:
    if image.width * image.height > MOST_TEXELS:
        raise AtssError(f"a texture is {image.width}×{image.height}; the limit is {MOST_TEXELS:,} pixels")
    image.thumbnail((KEPT_TEXTURE_SIDE, KEPT_TEXTURE_SIDE))
    return np.asarray(image.convert("RGBA"))


def _part(shape: trimesh.Trimesh, corners: np.ndarray, gamma: float) -> Part:
    visual: Any = shape.visual
    whole = np.ones((len(corners), 3, 4), np.float32)
    if visual.kind == "vertex":
        return Part(corners, (visual.vertex_colors[shape.faces][..., :3] / 255) ** (1 / gamma))
    if visual.kind == "face":
        return Part(corners, whole[..., :3] * (visual.face_colors[:, None, :3] / 255) ** (1 / gamma))
    if visual.kind != "texture":
        return Part(corners, None)
    material = visual.material
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        image, factor = material.baseColorTexture, material.baseColorFactor
    else:
        # Where a file gives no picture, trimesh makes up a grey one of four pixels.
        image = material.image if material.image is not None and material.image.format else None
        factor = material.diffuse if image is None and "kd" in material.kwargs else None
    painted = visual.vertex_attributes.get("color")
    if image is None and factor is None and painted is None:
        return Part(corners, None)
    tint = whole if factor is None else whole * factor / 255
    if painted is not None:
        tint = tint * trimesh.visual.color.to_float(painted)[shape.faces][..., [0, 1, 2, 0]] ** (1, 1, 1, 0)
    texture, uv, opacity = None, None, tint[:, 0, 3]
    if image is not None and visual.uv is not None:
        texture, uv = _texture(image), np.nan_to_num(visual.uv[shape.faces], posinf=0, neginf=0)
        opacity = opacity * texels(texture, uv.mean(axis=1))[:, 3]
    # Modellers show a turning propeller as a disc that is nearly clear. It is no part of the outline.
    kept = opacity >= (0.5 if getattr(material, "alphaMode", None) in ("BLEND", "MASK") else 0)
    return Part(corners[kept], tint[kept, :, :3] ** (1 / gamma), texture, None if uv is None else uv[kept])


def _parts(data: bytes, kind: str, folder: MeshFolder) -> list[Part]:
    _check_count(_declared_triangles(data, kind))
    scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, resolver=folder, process=False)
    nodes = [(matrix, scene.geometry[name]) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    shapes = [(matrix, shape) for matrix, shape in nodes if isinstance(shape, trimesh.Trimesh) and len(shape.faces)]
    _check_count(sum(len(shape.faces) for _, shape in shapes))
    gamma = GAMMA if kind in ("glb", "gltf") else 1
    return [
        _part(shape, trimesh.transform_points(shape.vertices, matrix)[shape.faces], gamma) for matrix, shape in shapes
    ]


def read_mesh(path: Path) -> Mesh:
    with about(path):
        if (kind := path.suffix.lower().removeprefix(".")) not in KINDS:
            raise AtssError(f"a mesh must be one of {', '.join(f'.{known}' for known in KINDS)}")
        if not path.is_file():
            raise AtssError("no such file")
        folder = MeshFolder(path)
        try:
            mesh = Mesh(_parts(folder.read(path), kind, folder), folder.files)
        except AtssError:
            raise
        except Exception as error:  # a damaged file raises nearly anything in trimesh
            raise AtssError(f"cannot be read as {kind.upper()}: {type(error).__name__}: {error!s:.200}") from error
        if folder.refusal:
            raise folder.refusal
        if not any(len(part.corners) for part in mesh.parts):
            raise AtssError("it has no triangles")
        if not np.isfinite(mesh.corners).all():
            raise AtssError("some of its coordinates are not numbers")
    for name in dict.fromkeys(folder.missing):
        log.warning("%s names %r, which is missing, so it is drawn without those colours", path, name)
    return mesh
