"""`atss demo`: the whole pipeline on an airfield drawn by code."""

from pathlib import Path

from atss.commands.generate import generate
from atss.errors import AtssError
from atss.pictures import save_picture
from atss.scenes.airfield import APRONS, GSD, TAXIWAY_Y, WIDTH, draw_airfield
from atss.storage.files import StrPath, contents, write_bytes, write_json

MANIFEST = f"""\
# Change anything here, then: atss generate --manifest demo.yaml -o dataset --overwrite
seed: 1
scenes:
  - path: airfield.png
    gsd: {GSD}
    labels: none
    zones: {{path: zones.geojson, crs: pixels}}
    sun: {{azimuth: 140, elevation: 48}}
aircraft:
  - {{type: airliner, count: 16}}
  - {{type: airliner, count: 6, source: gan, class: airliner-gan}}  # from the starter model
  - {{type: transport, count: 3}}
  - {{type: fighter, count: 6}}
placements:
  - {{type: 747-400, x: 260, y: 190, heading: 90}}
output:
  tile: 512
"""


def demo(out: StrPath, *, overwrite: bool = False) -> Path:
    """Write a scene, a manifest and the dataset made from them into `out`, and return the picture to open."""
    folder = Path(out)
    manifest = folder / "demo.yaml"
    is_ours = manifest.is_file() and manifest.read_bytes() == MANIFEST.encode()
    if contents(folder) and not (is_ours or overwrite):
        raise AtssError(f"{folder}: holds other files. Choose an empty folder, or add --overwrite.")
    write_bytes(manifest, MANIFEST.encode())
    if overwrite or not (folder / "zones.geojson").is_file():
        save_picture(folder / "airfield.png", draw_airfield())
        rings = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)] for x, y, w, h in APRONS]
        shapes = [("MultiPolygon", [[ring] for ring in rings]), ("LineString", [(0, TAXIWAY_Y), (WIDTH, TAXIWAY_Y)])]
        features = [
            {"type": "Feature", "properties": {}, "geometry": {"type": kind, "coordinates": at}} for kind, at in shapes
        ]
        write_json(folder / "zones.geojson", {"type": "FeatureCollection", "features": features})
    generate(manifest, folder / "dataset", overwrite=overwrite)
    return folder / "dataset" / "preview.png"
