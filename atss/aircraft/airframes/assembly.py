"""One aircraft's solids, from its type's planform."""

import math
from itertools import pairwise
from random import Random
from typing import NamedTuple

from atss.aircraft.airframes import pose
from atss.aircraft.airframes.livery import GLASS, Livery, grey, shaded
from atss.aircraft.airframes.planform import Fin, Rotor, Station, Surface, Tube, planform_named
from atss.aircraft.airframes.solids import PAIR, SINGLE, Body, Panel, rotodome
from atss.aircraft.paint import Colour

Corner = tuple[float, float, float]
CAMBER, WING_THICKNESS = 0.45, 0.07  # the second is a share of the chord
FIN_THICKNESS = 0.04  # of its height
MOST_LEAN = 0.22  # of a fin's height. No satellite looks straight down, so a fin shows one side.
DARKEST_RADOME = 0.6  # against the skin
TAIL_ROTOR_WIDTH = 0.25  # metres, seen edge on
GROUND_LEVEL = 130  # of typical pavement


class Scale(NamedTuple):
    """In metres."""

    length: float
    span: float
    pixel: float  # of the drawing
    thinnest: float  # wing or blade. A thinner one would drop out of the scene's mask, and its box would be too small


def _thinned(level: float, true_share: float) -> Colour:
    """A blade that is drawn too wide fades towards the ground, so that it shows no more than it should."""
    return grey(GROUND_LEVEL + (level - GROUND_LEVEL) * true_share, 0.03)


def _corners(inner: Station, outer: Station) -> list[Corner]:
    cuts = ((inner, inner.front), (outer, outer.front), (outer, outer.back), (inner, inner.back))
    return [(cut.x, y, cut.up) for cut, y in cuts]


class Assembly:
    """Solids in metres: x to starboard, y aft of the front of the type's rectangle, z up."""

    def __init__(self, name: str, scale: Scale, livery: Livery, is_folded: bool, rng: Random) -> None:
        length, span, pixel, thinnest = scale
        form, extent = planform_named(name), pose.extent_of(name)
        self.is_folded = is_folded and form.fold is not None
        self.form = form = pose.folded(form) if is_folded else form
        self.livery, self.rng, self.front = livery, rng, extent.front
        self.along = length / (extent.back - extent.front)
        self.swing, half_span = 0.0, extent.half_span
        if form.pivot:
            self.swing, half_span = pose.swing_for(name, span / 2 / self.along)
        self.across = span / 2 / half_span
        self.pixel = pixel / self.across
        self.thinnest = thinnest / self.along
        self.depth = form.hull.depth or form.hull.radius
        self.radius = form.hull.radius * self.across
        self.bodies: list[Body] = []
        self.panels: list[Panel] = []
        self._fuselage()
        self._surfaces()
        self._engines()
        for fin in form.fins:
            self._fin(fin)
        self._rotors()

    @property
    def keypoints(self) -> list[tuple[float, float]]:
        """Nose, left wing, tail and right wing. Rotor blades move, so they never count."""
        form = self.form
        backs = [form.hull.back, *(max(fin.back, fin.top_back) for fin in form.fins)]
        backs += [tube.back for tube in (*form.bodies, *form.nozzles)]
        backs += [cut.back for cut in (*form.tailplane, *form.deck, *form.wing)]
        sides = [(form.hull.radius, (form.hull.front + form.hull.nose + form.hull.back - form.hull.tail) / 2)]
        sides += [(tube.x + tube.radius, (tube.front + tube.back) / 2) for tube in (*form.bodies, *form.nacelles)]
        if form.wing:
            tip = form.wing[-1]
            sides.append(self._swung(tip.x, (tip.front + tip.back) / 2))
        x, y = max(sides)
        return [self._placed((across, aft, 0))[:2] for across, aft in ((0, 0), (-x, y), (0, max(backs)), (x, y))]

    def _placed(self, corner: Corner) -> Corner:
        x, y, up = corner
        return x * self.across, (y - self.front) * self.along, (self.form.axis + up) * self.along

    def _swung(self, x: float, y: float) -> tuple[float, float]:
        return pose.turned((x, y), self.form.pivot, self.swing) if self.form.pivot else (x, y)

    def _tube(self, tube: Tube, colour: Colour, depth: float | None = None) -> None:
        x, front, z = self._placed((tube.x, tube.front, tube.up))
        length = (tube.back - tube.front) * self.along
        nose = 0.12 * length if tube.nose is None else tube.nose * self.along
        tail = 0.35 * length if tube.tail is None else tube.tail * self.along
        shape = (tube.radius * self.across, z, (depth or tube.radius) * self.along, nose, tail, tube.tail_width)
        back = front + length
        self.bodies.append(Body(x, front, back, *shape, colour, colour, colour, back, PAIR if x else SINGLE))

    def _plate(self, corners: list[Corner], thickness: float, colour: Colour, sides: float) -> None:
        self.panels.append(Panel(tuple(map(self._placed, corners)), thickness * self.along, colour, 0, 1, 1, sides))

    def _fuselage(self) -> None:
        form, hull, livery = self.form, self.form.hull, self.livery
        tube = Tube(0, hull.front, hull.back, hull.radius, 0, hull.nose, hull.tail, hull.tail_width)
        self._tube(tube, livery.fuselage, self.depth)
        if form.radome:
            cone = shaded(livery.fuselage, self.rng.uniform(DARKEST_RADOME, 1.1))
            edge = self._placed((0, form.radome, 0))[1] - self.radius
            self.bodies[0] = self.bodies[0]._replace(colour=cone, flank=cone, rear_from=edge)
        else:
            self.bodies[0] = self.bodies[0]._replace(flank=livery.flank)
        if form.canopy:
            front, back, radius = form.canopy
            ends = 0.4 * (back - front)
            self._tube(Tube(0, front, back, radius, 0.8 * self.depth, ends, ends), GLASS, 0.5 * self.depth)
        if form.windscreen:
            back = form.windscreen + 0.3 * hull.radius
            self._tube(Tube(0, form.windscreen, back, 0.5 * hull.radius, 0.95 * self.depth, tail_width=1), GLASS, 0.1)
        for tube in form.bodies:
            radius = tube.radius if tube.x else max(tube.radius, 0.6 * self.thinnest)  # a tail boom must show too
            self._tube(tube._replace(radius=radius), livery.fuselage)
        if form.dish:
            _, y, z = self._placed((0, form.dish.y, form.dish.up))
            colour = livery.fuselage if form.fold else grey(self.rng.uniform(25, 70))  # a carrier type's is pale
            self.panels += rotodome(y, form.dish.radius * self.along, z, colour, livery.fuselage, self.rng)

    def _wide_enough(self, cut: Station) -> Station:
        lacking = self.thinnest - (cut.back - cut.front)
        return cut._replace(front=cut.front - lacking) if lacking > 0 else cut

    def _surface(self, stations: Surface, colour: Colour, swings: bool = False, sides: float = PAIR) -> None:
        for inner, outer in pairwise(map(self._wide_enough, stations)):
            corners = tuple(
                self._placed((*(self._swung(x, y) if swings else (x, y)), up)) for x, y, up in _corners(inner, outer)
            )
            thickness = WING_THICKNESS * (outer.back - outer.front) * self.along
            self.panels.append(Panel(corners, thickness, colour, CAMBER, self.livery.edge, self.livery.flaps, sides))

    def _surfaces(self) -> None:
        form, livery = self.form, self.livery
        self._surface(form.wing, livery.wing, swings=True)
        for surface in (form.canard, form.tailplane, *form.plates):
            self._surface(surface, livery.tailplane)
        for surface in form.lone_plates:
            self._surface(surface, livery.tailplane, sides=SINGLE)
        for inner, outer in pairwise(form.deck):
            self._plate(_corners(inner, outer), self.depth, livery.fuselage, PAIR)

    def _engines(self) -> None:
        form, paint = self.form, self.livery.engine
        for tube in form.nacelles:
            self._tube(tube, paint)
        for pod in form.pods:
            length = pod.back - pod.front
            self._tube(pod._replace(nose=0.06 * length, tail_width=0.7), paint)
            pylon = Tube(pod.x, pod.front + 0.4 * length, pod.back + 0.6 * length, 0.4 * pod.radius, pod.up)
            self._tube(pylon, shaded(paint, 0.8))
        metal = grey(self.rng.uniform(55, 120), -0.04)
        for nozzle in form.nozzles:
            self._tube(nozzle._replace(nose=0.01, tail_width=0.8), metal)
        for x, y, radius in form.propellers:
            up = next((tube.up for tube in (*form.nacelles, *form.bodies) if tube.x == x), 0)
            corners = [(x - radius, y, up), (x + radius, y, up), (x + radius, y + 0.15, up), (x - radius, y + 0.15, up)]
            self._plate(corners, 0.3, grey(70), PAIR if x else SINGLE)

    def _fin(self, fin: Fin) -> None:
        form, sides = self.form, PAIR if fin.x else SINGLE
        foot = 0.6 * self.depth
        if fin.x > form.hull.radius and form.wing and fin.x >= form.wing[-1].x:  # a winglet, or a folded wing
            foot = form.wing[-1].up
        top, middle = foot + fin.height, foot + fin.height / 2
        lean = fin.cant if fin.x else self.rng.uniform(-MOST_LEAN, MOST_LEAN) * fin.height
        if form.tailplane and form.tailplane[0].up > middle:  # it must still meet a T-tail
            lean *= 0.4
        face = [(0, fin.front, foot), (lean, fin.top_front, top), (lean, fin.top_back, top), (0, fin.back, foot)]
        self._plate(
            [(fin.x + x, y, z) for x, y, z in face], fin.height * (0.3 if fin.cant else 1), self.livery.fin, sides
        )
        # Seen edge on, the face covers no pixel. Its leading edge and its top then cast the shadow.
        half = max(FIN_THICKNESS * fin.height, 1.05 * self.pixel) / 2
        ridge = [(0, fin.front, foot), (lean / 2, (fin.front + fin.top_front) / 2, middle), *face[1:3]]
        for (x0, y0, z0), (x1, y1, z1) in pairwise(ridge):
            strip = [(x0 - half, y0, z0), (x0 + half, y0, z0), (x1 + half, y1, z1), (x1 - half, y1, z1)]
            self._plate([(fin.x + x, y, z) for x, y, z in strip], z1 - foot, shaded(self.livery.fin, 0.85), sides)

    def _rotors(self) -> None:
        form = self.form
        if not form.rotors:
            return
        level = self.rng.triangular(30, 130, 50)
        for rotor in form.rotors:
            self._tube(Tube(rotor.x, rotor.y - 0.5, rotor.y + 0.5, 0.5, rotor.up - 0.2, 0.5, 0.5, 0.3), grey(level))
            for x in (rotor.x, -rotor.x) if rotor.x else (0,):
                for angle in pose.blade_angles(form, rotor, x, self.is_folded, self.rng):
                    self._blade(rotor, x, angle, level)
        if form.tail_rotor:
            x, y, up, radius = form.tail_rotor
            half = max(TAIL_ROTOR_WIDTH, self.thinnest) / 2
            reach = radius * self.rng.uniform(math.sqrt(0.5), 1)  # of four blades, seen edge on
            disc = _corners(Station(x - half, y - reach, y + reach, up), Station(x + half, y - reach, y + reach, up))
            shaft = _corners(Station(0, y - half, y + half, up), Station(x, y - half, y + half, up))
            for corners in (disc, shaft):
                self._plate(corners, 0.3, _thinned(level, TAIL_ROTOR_WIDTH / half / 2), SINGLE)

    def _blade(self, rotor: Rotor, x: float, angle: float, level: float) -> None:
        width = max(rotor.chord, self.thinnest)
        colour = _thinned(level, rotor.chord / width)
        ends = ((0, -width / 2), (rotor.radius, -width / 2), (rotor.radius, width / 2), (0, width / 2))
        corners = [(*pose.turned((x + out, rotor.y + aside), (x, rotor.y), angle), rotor.up) for out, aside in ends]
        self._plate(corners, 0.1, colour, SINGLE)
