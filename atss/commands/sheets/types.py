"""`atss types`: the aircraft types, as a list and as a picture."""

from pathlib import Path
from typing import Any

from atss.aircraft.catalogue import catalogue, types_named
from atss.manifest import ManifestSource, load_manifest
from atss.storage.stores import StrPath


def types(
    name: str | None = None, *, manifest: ManifestSource | None = None, out: StrPath | None = None
) -> dict[str, dict[str, Any]]:
    """The keys of every type, or of the type or family called `name`. With `out`, they are drawn into that picture."""
    loaded = load_manifest(manifest) if manifest else None
    own = loaded.types if loaded else {}
    designs = types_named(name, own) if name else catalogue() | own
    if out:
        from atss.pictures import encode_for
        from atss.pipeline.compose.portraits import draw_portraits
        from atss.storage.ownership import check_file, write_file

        check_file(Path(out), [*loaded.files, *(entry.path for entry in loaded.scenes)] if loaded else [])
        write_file(Path(out), encode_for(Path(out), draw_portraits(designs)))
    return {key: design.model_dump(mode="json", exclude_none=True) for key, design in designs.items()}
