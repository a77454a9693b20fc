"""Each aircraft's state, drawn from its seed."""

from random import Random

from atss.aircraft.coats import covered, repainted
from atss.aircraft.shelters import Sight, sheltered, walled
from atss.aircraft.sources import Order
from atss.aircraft.target import Target
from atss.pipeline.job.fleets import Fleet

STREAM = 2**33  # added to an aircraft's seed, so that asking for a state changes nothing else about it


def in_its_state(fleet: Fleet, order: Order, sun: tuple[float, float, float]) -> tuple[Target, Sight, list[str]]:
    """The aircraft, what can be seen of it, and the names of the states that it is in."""
    if not (fleet.states or fleet.paint):
        return fleet.source.target(order), Sight(), []
    rng = Random(order.seed + STREAM)
    states = [name for name, share in fleet.states.items() if rng.random() < share]
    if "folded" in states and not fleet.source.folds(order.variant):
        states.remove("folded")
    attended = order.attended and "sheltered" not in states
    target, sight = fleet.source.target(order._replace(folded="folded" in states, attended=attended)), Sight()
    if fleet.paint:
        target = repainted(target, fleet.paint, order.seed)
    if "covered" in states:
        target = covered(target, rng)
    if "sheltered" in states:
        target, sight = sheltered(target, order.length, order.span, rng)
    if "shaded" in states:
        target = walled(target, order.length, order.span, sun, order.metres, rng)
    return target, sight, states
