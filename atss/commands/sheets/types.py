"""`atss types`: the aircraft types, as a list and as a picture."""

from pathlib import Path
from typing import Any

from atss.aircraft.catalogue import catalogue, types_named
from atss.aircraft.design import Design, MeshType
from atss.manifest import ManifestSource, load_manifest
from atss.storage.stores import StrPath


def _as_found(kind: Design | MeshType) -> tuple[Design | MeshType, list[Path]]:
    """A mesh's keys with all that was worked out filled in, and the files that it reads."""
    if isinstance(kind, Design):
        return kind, []
    from atss.aircraft.meshes.picture import open_model

    model = open_model(kind)
    found = {
        "span": kind.span or round(kind.length * model.aspect, 2),
        "up": model.facing.up,
        "forward": model.facing.forward,
    }
    return kind.model_copy(update=found), model.mesh.files


def types(
    name: str | None = None, *, manifest: ManifestSource | None = None, out: StrPath | None = None
) -> dict[str, dict[str, Any]]:
    """The keys of every type, or of the type or family called `name`. With `out`, they are drawn into that picture."""
    loaded = load_manifest(manifest) if manifest else None
    own = loaded.types if loaded else {}
    found = {key: _as_found(kind) for key, kind in (types_named(name, own) if name else catalogue() | own).items()}
    designs = {key: kind for key, (kind, _) in found.items()}
    if out:
        from atss.pictures import encode_for
        from atss.pipeline.compose.portraits import draw_portraits
        from atss.storage.ownership import check_file, write_file

        inputs = [*loaded.files, *(entry.path for entry in loaded.scenes)] if loaded else []
        check_file(Path(out), inputs + [file for _, files in found.values() for file in files])
        write_file(Path(out), encode_for(Path(out), draw_portraits(designs)))
    return {key: design.model_dump(mode="json", exclude_none=True) for key, design in designs.items()}
