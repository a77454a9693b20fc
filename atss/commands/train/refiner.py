"""`atss train refiner`: from a synthetic dataset and real labels to a stored SimGAN refiner."""

from pathlib import Path

import numpy as np

from atss.aircraft.sightings import Sighting, read_aircraft, sightings
from atss.errors import AtssError
from atss.labels.label import fingerprints
from atss.models.card import REFINER
from atss.models.model_folder import training_in
from atss.options import REFINER_IDENTITY
from atss.pictures import resize
from atss.storage.files import StrPath, digest, stamp, to_json

MOST_CROPS = 4000
FEWEST_CROPS = 4


def _at(sighting: Sighting, gsd: float | None) -> np.ndarray:
    """At the synthetic data's resolution, or D would tell the two apart by scale."""
    side = round(len(sighting.rgb) * sighting.gsd / gsd) if gsd and sighting.gsd else len(sighting.rgb)
    return resize(sighting.rgb, side, side)


def train_refiner(
    synthetic: StrPath,
    real: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
    gsd: float | None = None,
    identity: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a refiner in the folder `out`, or resume the run there. The two sets need not be paired."""
    drawn = read_aircraft(Path(synthetic), synthetic=True)
    seen = read_aircraft(Path(real), Path(images) if images else None, synthetic=False)

    from atss.models import checkpoint, training
    from atss.models.device import choose_device
    from atss.models.refiner.networks import guides
    from atss.models.refiner.trainer import RefinerTrainer

    folder, hardware, identity = Path(out), choose_device(device), identity or REFINER_IDENTITY
    inputs = [(stamp(image.path), [label.bbox for label in image.labels]) for image in drawn + seen]
    with training_in(folder, digest(to_json([REFINER, inputs, gsd, identity, seed])), overwrite):
        fakes = [one for one in sightings(drawn, MOST_CROPS, seed) if one.mask is not None]
        reals = sightings(seen, MOST_CROPS, seed, gsd)
        for path, found, kind in ((synthetic, fakes, "synthetic aircraft with masks"), (real, reals, "real aircraft")):
            if len(found) < FEWEST_CROPS:
                raise AtssError(f"{path}: has {len(found)} whole {kind}, and a refiner needs at least {FEWEST_CROPS}")
        metres = float(np.median([one.gsd for one in fakes])) if all(one.gsd for one in fakes) else None
        guided = [np.dstack([one.rgb, guides(np.asarray(one.mask))]) for one in fakes]
        trainer = RefinerTrainer(guided, [_at(one, metres) for one in reals], identity, hardware, seed)
        spent = training.run(trainer, folder, training.Budget.of(steps, minutes), seed)
        record = {"identity": identity, "seed": seed, "synthetic": len(fakes), "real": len(reals), **spent}
        checkpoint.save_model(
            folder, REFINER, trainer.model, {"gsd": metres, "training": record, "sources": fingerprints(seen)}
        )
    return folder
