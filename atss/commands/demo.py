"""`atss demo`: the whole pipeline on an airfield drawn by code."""

from pathlib import Path
from typing import Any

from atss import __version__
from atss.commands.generate import generate
from atss.pictures import save_picture
from atss.scenes.drawn.airfield import APRONS, GSD, TAXIWAY_Y, WIDTH, draw_airfield
from atss.storage.files import digest, write_json, write_whole
from atss.storage.kinds import DEMO
from atss.storage.ownership import Claim
from atss.storage.stores import StrPath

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


def _zones() -> dict[str, Any]:
    rings = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)] for x, y, w, h in APRONS]
    shapes = [("MultiPolygon", [[ring] for ring in rings]), ("LineString", [(0, TAXIWAY_Y), (WIDTH, TAXIWAY_Y)])]
    features = [
        {"type": "Feature", "properties": {}, "geometry": {"type": kind, "coordinates": at}} for kind, at in shapes
    ]
    return {"type": "FeatureCollection", "features": features}


def demo(out: StrPath, *, overwrite: bool = False) -> Path:
    """Write a scene, a manifest and the dataset made from them into `out`, and return the picture to open."""
    folder = Path(out)
    claim = Claim(folder, DEMO, digest(__version__.encode(), MANIFEST.encode()), [], overwrite)
    with claim.held() as (outbox, found):
        if not found.written or found.missing():
            with outbox.staged() as stage:
                write_whole(stage / "demo.yaml", MANIFEST.encode())
                save_picture(stage / "airfield.png", draw_airfield())
                write_json(stage / "zones.geojson", _zones())
    generate(folder / "demo.yaml", folder / "dataset", overwrite=overwrite)
    return folder / "dataset" / "preview.png"
