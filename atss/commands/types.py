"""`atss types`: the aircraft types, as a list and as a picture."""

from pathlib import Path
from typing import Any

from atss.aircraft.catalogue import catalogue, types_named
from atss.manifest import ManifestSource, load_manifest
from atss.storage.files import StrPath


def types(
    name: str | None = None, *, manifest: ManifestSource | None = None, out: StrPath | None = None
) -> dict[str, dict[str, Any]]:
    """The keys of every type, or of the type or family called `name`. With `out`, they are drawn into that picture."""
    own = load_manifest(manifest).types if manifest else {}
    designs = types_named(name, own) if name else catalogue() | own
    if out:
        from atss.pictures import save_picture
        from atss.pipeline.compose.portraits import draw_portraits

        save_picture(Path(out), draw_portraits(designs))
    return {key: design.model_dump(mode="json", exclude_none=True) for key, design in designs.items()}
