"""`atss train refiner`: from a synthetic dataset and real labels to a stored SimGAN refiner."""

from pathlib import Path
from typing import Any

import numpy as np

from atss.aircraft.sightings import Sighting, read_aircraft, sightings
from atss.errors import AtssError
from atss.labels import lineage
from atss.labels.classes import ClassesGiven
from atss.labels.label import identity_of, with_fallback_gsd
from atss.labels.read import Reading
from atss.models.budget import Budget
from atss.models.card import REFINER
from atss.options import REFINER_IDENTITY
from atss.pictures import resize
from atss.scenes.traces import to_records
from atss.storage.files import digest, to_json
from atss.storage.kinds import MODEL
from atss.storage.ownership import Claim
from atss.storage.stores import StrPath

MOST_CROPS = 4000
FEWEST_CROPS = 4


def _at(sighting: Sighting, gsd: float | None) -> np.ndarray:
    """At the synthetic data's resolution, or D would tell the two apart by scale."""
    side = round(len(sighting.rgb) * sighting.gsd / gsd) if gsd and sighting.gsd else len(sighting.rgb)
    return resize(sighting.rgb, side, side)


def _resolution(crops: list[Sighting]) -> dict[str, Any]:
    known = [one.gsd for one in crops if one.gsd]
    if len(known) < len(crops):
        return {"gsd": None}
    return {"gsd": float(np.median(known)), "gsd_range": [min(known), max(known)]}


def train_refiner(
    synthetic: StrPath,
    real: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
    classes: ClassesGiven = None,
    leave_out: StrPath | None = None,
    gsd: float | None = None,
    identity: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a refiner in the folder `out`, or resume the run there. The two sets need not be paired.

    `leave_out` is labels of held-out scenes; real images that show those are not used.
    """
    held_out = lineage.scenes_labelled_in(leave_out, images)
    with Reading(classes, device) as reading:
        drawn = with_fallback_gsd(read_aircraft(reading, Path(synthetic), synthetic=True), gsd)
        labelled = read_aircraft(reading, Path(real), Path(images) if images else None, synthetic=False)
    labelled = lineage.without(with_fallback_gsd(labelled, gsd), held_out)
    # A dataset's record speaks for its tiles, of which there may be very many.
    seen = lineage.seen_in(labelled) + (lineage.made_from(drawn) or lineage.seen_in(drawn))
    lineage.refuse_seen(held_out, seen, str(synthetic), "Generate it with those scenes held out.")
    identity = identity or REFINER_IDENTITY
    inputs = [Path(synthetic), Path(real), *(image.path for image in drawn + labelled)]
    settings = [REFINER, identity_of(drawn), identity_of(labelled), identity, seed]
    claim = Claim(Path(out), MODEL, digest(to_json(settings)), inputs, overwrite)
    claim.check()

    from atss.models import checkpoint, training
    from atss.models.device import choose_device
    from atss.models.refiner.networks import guides
    from atss.models.refiner.trainer import RefinerTrainer

    hardware = choose_device(device)
    fakes = [one for one in sightings(drawn, MOST_CROPS, seed) if one.mask is not None]
    reals = sightings(labelled, MOST_CROPS, seed)
    for path, found, kind in ((synthetic, fakes, "synthetic aircraft with masks"), (real, reals, "real aircraft")):
        if len(found) < FEWEST_CROPS:
            raise AtssError(f"{path}: has {len(found)} whole {kind}, and a refiner needs at least {FEWEST_CROPS}")
    card = _resolution(fakes)
    guided = [np.dstack([one.rgb, guides(np.asarray(one.mask))]) for one in fakes]
    trainer = RefinerTrainer(guided, [_at(one, card["gsd"]) for one in reals], identity, hardware, seed)
    with claim.held() as (outbox, _):
        spent = training.run(trainer, outbox, Budget.of(steps, minutes), seed)
        card["training"] = {"identity": identity, "seed": seed, "synthetic": len(fakes), "real": len(reals), **spent}
        with outbox.staged() as folder:
            checkpoint.save_model(folder, REFINER, trainer.model, card | {"seen": to_records(seen)})
    return Path(out)
