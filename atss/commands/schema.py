"""`atss schema`: the manifest's JSON Schema."""

from typing import Any

from atss.manifest import Manifest


def schema() -> dict[str, Any]:
    """The manifest's JSON Schema, for editors."""
    return Manifest.model_json_schema()
