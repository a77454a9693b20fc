"""`atss train starter`: the starter model again, from airframes rendered on drawn ground and nothing else."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from atss import __version__
from atss.aircraft.catalogue import catalogue
from atss.aircraft.chips import chip_store
from atss.aircraft.chips.cut import Chip, ChipSet
from atss.aircraft.chips.real_aircraft import read_real_aircraft
from atss.aircraft.design import Design
from atss.commands.generate import generate
from atss.commands.train.gan import CHIPS, train
from atss.labels.dataset import read_run
from atss.pictures import save_picture, to_uint8
from atss.scenes.drawn.airfield import draw_airfield
from atss.scenes.traces import seen_by
from atss.storage.kinds import STARTER_CHIPS
from atss.storage.ownership import Claim
from atss.storage.stores import StrPath

# The first paper's seven families, as wing, engine and number of engines.
FAMILIES = {
    "airliner": ("swept", "jet", (2,)),
    "quadjet": ("swept", "jet", (4,)),
    "fighter": ("lerx", "jet", (1, 2)),
    "delta": ("delta", "jet", (1, 2)),
    "straight-wing": ("straight", "jet", (1, 2)),
    "twin-prop": ("straight", "prop", (2,)),
    "four-prop": ("straight", "prop", (4,)),
}
NOT_AEROPLANES = {"helicopter", "drone", "glider"}
SCENES, EACH, SIZE, STEPS = 24, 900, 64, 4000
PIXELS = 90  # along a family's typical aircraft


def _members(family: str) -> dict[str, Design]:
    wing, engine, counts = FAMILIES[family]
    return {
        name: design
        for name, design in catalogue().items()
        if (design.wing, design.engine) == (wing, engine) and design.engines in counts
        if NOT_AEROPLANES.isdisjoint(design.families)
        if family != "airliner" or "airliner" in design.families
    }


def _draw_scenes(folder: Path) -> None:
    """From dark asphalt to glaring concrete, under many tints and hazes."""
    rng = np.random.default_rng(0)
    for seed, gain in enumerate(np.linspace(0.5, 1.4, SCENES)):
        tinted = draw_airfield(seed) * gain * rng.uniform(0.93, 1.07, 3) + rng.uniform(0, 25)
        save_picture(folder / f"{seed}.png", to_uint8(tinted))


def _chips(family: str, scenes: Path, out: Path) -> list[Chip]:
    members, seed = _members(family), list(FAMILIES).index(family)
    manifest = {
        "seed": seed,
        "scenes": [
            {
                "path": scenes,
                "labels": "none",
                "check_empty": False,
                "gsd": np.median([one.length for one in members.values()]) / PIXELS,
            }
        ],
        "types": {name: design.model_dump() | {"families": ["chosen"]} for name, design in members.items()},
        "aircraft": [{"type": "chosen", "class": family, "count": EACH}],
        # Only what is under the mask is ever used, so clutter would waste the network.
        "parking": {"equipment": 0, "arrangement": "single", "clearance": 8},
        "output": {"tile": 2048, "tiles": 3 * SCENES},
    }
    generate(manifest, out, workers=1, overwrite=True)
    return read_real_aircraft(out).chips().chips


def _render_chips() -> ChipSet:
    with TemporaryDirectory() as name:
        scenes, dataset = Path(name, "scenes"), Path(name, "dataset")
        _draw_scenes(scenes)
        found = ChipSet()
        for family in FAMILIES:
            found.chips += _chips(family, scenes, dataset)
            found.seen += seen_by(read_run(dataset))
    return found


def train_starter(out: StrPath, *, steps: int | None = None, device: str = "auto", overwrite: bool = False) -> Path:
    """Render the chips into `out`/chips.zarr, and train `out`/model on them. Running it again resumes."""
    folder = Path(out)
    with Claim(folder, STARTER_CHIPS, __version__, [], overwrite).held() as (outbox, found):
        if not found.is_whole(CHIPS):
            with outbox.staged() as stage:
                chip_store.save(_render_chips(), stage / CHIPS)
    budget = steps or STEPS
    return train(
        folder / CHIPS, folder / "model", size=SIZE, start="none", steps=budget, device=device, overwrite=overwrite
    )
