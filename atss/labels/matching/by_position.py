"""Which scenes a shape on the map belongs to: the one that it names, or else all that have data under it."""

from collections.abc import Sequence
from pathlib import Path

from atss.errors import AtssError
from atss.labels.formats.entry import Entry, MapEntry
from atss.labels.label import Label
from atss.labels.ledger import Ledger
from atss.labels.matching.by_name import plain, stem_of
from atss.scenes.raster import Raster
from atss.scenes.window import Window

LEAST_VALID = 0.05  # of a label's box; under that, it lies on a scene's collar


def _names_of(raster: Raster) -> set[str]:
    """Its name, and what that starts with, since tiles add to their scene's name."""
    parts = plain(raster.path.stem).split("_")
    return {"_".join(parts[:count]) for count in range(2, len(parts))} | {"_".join(parts)}


def _on_data(labels: Sequence[Label], raster: Raster) -> list[bool]:
    windows = [(Window.square(*one.centre, 1) if one.is_point else one.window).overlap(raster.extent) for one in labels]
    inside = [window for window in windows if window]
    if not (raster.bands.has_holes and inside):
        return list(map(bool, windows))
    shares = (valid.mean() for _, valid in raster.read_many(inside))
    return [bool(window) and next(shares) >= LEAST_VALID for window in windows]


def _check_mappable(layer: MapEntry, rasters: Sequence[Raster]) -> None:
    features = layer.features
    if features.crs == "pixels":
        if len(rasters) > 1 and not all(layer.keys):
            raise AtssError(
                f"{features.path}: is in pixels, so it can label only one scene, "
                "unless each feature names its own in a column `image`"
            )
    elif bare := [raster.path for raster in rasters if not raster.ground.crs]:
        raise AtssError(f"{features.path}: is on the map, but {bare[0]} has no georeference")


def place(layer: MapEntry, rasters: Sequence[Raster], ledger: Ledger) -> dict[Path, Entry]:
    """An entry for each scene that has any of the layer's shapes."""
    features, path = layer.features, layer.features.path
    for number in features.blank:
        ledger.set_aside("unreadable", f"{path}: feature {number}: its shape is empty or malformed")
    if (unnumbered := features.lost - len(features.blank)) > 0:
        ledger.set_aside("unreadable", f"{path}: features that are not valid GeoJSON", unnumbered)
    if not len(features.shapes):
        return {}
    _check_mappable(layer, rasters)
    keys = [key and stem_of(key) for key in layer.keys]
    # A column called `image` may hold something else, or name tiles that were cut from these scenes.
    keys_bind = layer.keys_bind or (features.crs == "pixels" and len(rasters) > 1)
    keys_bind |= not {name for raster in rasters for name in _names_of(raster)}.isdisjoint(keys)
    stems = {plain(raster.path.stem) for raster in rasters}
    entries: dict[Path, Entry] = {}
    placed: set[str] = set()
    for raster in rasters:
        names, found = (
            _names_of(raster) - stems | {plain(raster.path.stem)},
            Entry(),
        )  # a_b is not a_b_c's if it is a scene
        for index, shape in features.seen_in(raster):
            if not (keys_bind and keys[index]) or keys[index] in names:
                with found.record(f"feature {features.numbers[index]}") as keep:
                    keep(layer.label_of(index, shape))
        on_data = _on_data([label for _, label in found.labels], raster)
        found.labels = [one for one, is_on in zip(found.labels, on_data, strict=True) if is_on]
        placed.update(where for where, _ in (*found.labels, *found.faults))
        if found.labels or found.faults:
            entries[raster.path] = found
    for number in features.numbers:
        if f"feature {number}" not in placed:
            ledger.set_aside("on none of the images", f"{path}: feature {number}")
    return entries
