"""One aircraft's solids, from the few numbers that describe a type with no planform."""

import math
from itertools import pairwise
from random import Random

from atss.aircraft.airframes.livery import GLASS, Livery, grey
from atss.aircraft.airframes.solids import PAIR, SINGLE, Body, Panel, rotodome
from atss.aircraft.design import Design
from atss.aircraft.paint import Colour

Station = tuple[float, float, float]  # across, leading edge, trailing edge
# Leading-edge sweep, root chord over span, and taper, where a design leaves them out.
WING_DEFAULTS: dict[str, tuple[float, float, float]] = {
    "straight": (3, 0.13, 0.5),
    "swept": (28, 0.18, 0.21),
    "lerx": (38, 0.38, 0.3),
    "delta": (55, 0.7, 0.1),
    "flying": (33, 0.4, 0.1),
}
# A flying wing's saw-tooth trailing edge: shares of the half span, and of the length.
SAW_TOOTH = ((0, 1), (0.15, 0.875), (0.245, 0.95), (0.52, 0.71), (0.84, 0.97), (1, 0.825))
# Where wing engines hang, as shares of the half span, by the number on each side.
ENGINE_STATIONS = {0: (), 1: (0.32,), 2: (0.38, 0.66), 3: (0.28, 0.48, 0.68), 4: (0.3, 0.36, 0.6, 0.66)}
PROPELLER_STATIONS = {0: (), 1: (0.3,), 2: (0.26, 0.51), 3: (0.22, 0.42, 0.62), 4: (0.2, 0.37, 0.54, 0.71)}


class Airframe:
    """One aircraft's solids, in metres: x to starboard, y aft of the nose, z up."""

    def __init__(self, design: Design, length: float, span: float, livery: Livery, rng: Random) -> None:
        self.design, self.length, self.half, self.rng = design, length, span / 2, rng
        self.scale = length / design.length
        self.radius = (design.body or min(design.length, design.span) / 10) * self.scale / 2 * self._about(0.05)
        self.compact = design.mount == "inside"  # a combat aircraft's flat, pointed body
        self.depth = self.radius * (0.6 if self.compact else 1)
        self.z = self.depth + min(0.045 * length, 1.9) * (0.4 if design.high_wing and not self.compact else 1)
        self.wing_z = self.z + self.depth * (0 if self.compact else 0.9 if design.high_wing else -0.45)
        self.livery = livery
        self.bodies: list[Body] = []
        self.panels: list[Panel] = []
        self.wing = self._flying_wing() if design.wing == "flying" else self._wing()
        rise = 0 if design.high_wing or self.compact else 0.09
        self._surface(self.wing, self.wing_z, rise, self.livery.wing)
        if design.wing == "flying":
            self._blisters()
        else:
            self._fuselage()
            self._engines()
            self._tail()

    @property
    def keypoints(self) -> list[tuple[float, float]]:
        tip = sum(self.wing[-1][1:]) / 2
        return [(0, 0), (-self.half, tip), (0, self.length), (self.half, tip)]

    def _about(self, spread: float) -> float:
        return self.rng.uniform(1 - spread, 1 + spread)

    def _body(
        self, x: float, front: float, back: float, radius: float, z: float, colour: Colour, **shape: float
    ) -> None:
        ends = {"depth": radius, "nose": (back - front) * 0.08, "tail": (back - front) * 0.45, "tail_width": 0.5}
        paint = {"colour": colour, "flank": colour, "rear": colour, "rear_from": back, "sides": PAIR if x else SINGLE}
        self.bodies.append(Body(x, front, back, radius, z, **(ends | paint | shape)))  # type: ignore[arg-type]

    def _surface(self, stations: list[Station], z: float, rise: float, colour: Colour) -> None:
        for (x0, front0, back0), (x1, front1, back1) in pairwise(stations):
            z0, z1 = z + rise * x0, z + rise * x1
            corners = ((x0, front0, z0), (x1, front1, z1), (x1, back1, z1), (x0, back0, z0))
            thickness = 0.07 * (back1 - front1)
            self.panels.append(Panel(corners, thickness, colour, 0.45, self.livery.edge, self.livery.flaps, PAIR))

    def _wing(self) -> list[Station]:
        design, root_x, half, length = self.design, self.radius, self.half, self.length
        sweep, chord, taper = WING_DEFAULTS[design.wing]
        sweep = math.radians((sweep if design.sweep is None else design.sweep) + self.rng.uniform(-1.5, 1.5))
        chord = (design.chord or chord) * design.span * self.scale * self._about(0.06)
        tip = chord * (design.taper or taper) * self._about(0.1)
        run = math.tan(sweep) * (half - root_x)
        if design.wing == "delta":
            back = 0.88 * length
            return [(0, max(back - tip - run * half / (half - root_x), 0.1 * length), back), (half, back - tip, back)]
        spread = design.span * self.scale / 2 if design.swept_span else half
        balance = (design.balance or (0.54 if design.mount == "rear" else 0.44)) * self._about(0.03)
        front = max(balance * length - 0.17 * chord - math.tan(sweep) * (0.38 * spread - root_x), 0.05 * length)
        if design.swept_span:  # the panel keeps its length as it swings about a pivot beside the body
            root_x = min(2.6 * root_x, 0.6 * half)
            run = math.sqrt(max(((spread - root_x) / math.cos(sweep)) ** 2 - (half - root_x) ** 2, 0))
            chord *= 1 + 0.55 * (spread - half) / (spread - root_x) * 2
        run = min(run, 0.98 * length - front - tip)
        back = min(front + chord, 0.97 * length)
        stations = [(0, front, back), (root_x, front, back)]
        if design.wing == "lerx":
            if not design.swept_span:
                joint = root_x + 0.2 * (half - root_x)
                stations[1] = (joint, front + 0.2 * run, back + 0.2 * (front + run + tip - back))
            stations[0] = (0, 0.2 * length, back + (0.12 * length if design.swept_span else 0))
        elif design.wing == "swept" and not (design.high_wing or self.compact):
            # An airliner's trailing edge runs straight out to a kink, behind the undercarriage.
            kink = 0.3 * self._about(0.1)
            stations.append((root_x + kink * (half - root_x), front + kink * run, back + 0.08 * kink * run))
        if tip < 0.15 * chord:  # a raked tip
            stations.append((0.93 * half, front + 0.9 * run, front + 0.9 * run + 0.2 * chord))
            run += 0.02 * half
        elif design.is_airliner and design.wing == "swept":  # a winglet stands up, and hardly shows
            stations.append((0.95 * half, front + 0.94 * run, front + 0.94 * run + tip))
            run, tip = run + 0.65 * tip, 0.4 * tip
        return [*stations, (half, front + run, front + run + tip)]

    def _flying_wing(self) -> list[Station]:
        tip = SAW_TOOTH[-1][1] - 0.015
        return [(x * self.half, x * tip * self.length, back * self.length) for x, back in SAW_TOOTH]

    def _blisters(self) -> None:
        length, skin, z = self.length, self.livery.fuselage, self.wing_z
        self._body(
            0, 0.03 * length, 0.95 * length, self.radius, z, skin, depth=self.depth, nose=0.3 * length, tail_width=0.1
        )
        self._body(0.18 * self.half, 0.3 * length, 0.72 * length, 0.6 * self.radius, z, skin, depth=0.6 * self.depth)
        exhaust = grey(skin[1] * self.rng.uniform(0.5, 1.5))
        self._body(0.18 * self.half, 0.7 * length, 0.83 * length, 0.4 * self.radius, z + 0.1, exhaust, depth=0.1)

    def _fuselage(self) -> None:
        length, radius, livery, z = self.length, self.radius, self.livery, self.z
        nose, tail = (0.42 * length, 0.2 * length) if self.compact else (min(3.9 * radius, 0.3 * length), 0.29 * length)
        if self.design.mount == "nose":
            nose, tail = 0.12 * length, 0.6 * length
        tail_width = 0.55 if self.compact and length < 30 else 0.16
        rear_from = length * self.rng.uniform(0.72, 0.86)
        shape = (self.depth, nose, tail, tail_width)
        self.bodies.append(
            Body(0, 0, length, radius, z, *shape, livery.fuselage, livery.flank, livery.rear, rear_from, SINGLE)
        )
        if self.compact and length < 30:
            self._body(0, 0.17 * length, 0.34 * length, 0.028 * length, z + self.depth, GLASS, nose=0.07 * length)
        else:
            front = 0.26 * length if self.design.mount == "nose" else min(0.36 * nose, 3.5)
            self._body(
                0, front, front + 0.3 * radius, 0.55 * radius, z + 0.8 * self.depth, GLASS, depth=0.1, tail_width=1
            )
        if self.design.radome:
            size, top = self.design.radome * self.scale / 2, z + self.depth + 0.07 * length
            middle = (0.52 if self.design.high_wing else 0.66) * length
            disc = livery.fuselage if self.design.high_wing else grey(self.rng.uniform(25, 70))
            self.panels += rotodome(middle, size, top, disc, livery.fuselage, self.rng)

    def _engines(self) -> None:
        design, length, radius, paint = self.design, self.length, self.radius, self.livery.engine
        pairs = design.engines // 2
        if design.mount == "nose":
            self._propeller(0, 0.02 * length, 0.09 * self.half * 2, self.z)
        elif design.mount == "rear" and pairs:
            size, front = min(0.48 * radius + 0.15, 1.0 * self.scale), (0.68 if length < 32 else 0.73) * length
            self._body(
                radius + 0.85 * size, front, front + min(5.4 * size, 0.2 * length), size, self.z + 0.4 * radius, paint
            )
        elif design.mount == "wing":
            (root_x, root_front, _), (_, tip_front, _) = self.wing[1], self.wing[-1]
            for share in (PROPELLER_STATIONS if design.engine == "prop" else ENGINE_STATIONS)[pairs]:
                x = share * self.half * self._about(0.04)
                edge = root_front + (tip_front - root_front) * (x - root_x) / (self.half - root_x)
                if design.engine == "prop":
                    size = min(0.042 * self.half, 0.75 * self.scale)
                    self._body(
                        x, edge - 4.2 * size, edge + 3.5 * size, size, self.wing_z - 0.2 * size, paint, nose=2 * size
                    )
                    self._propeller(x, edge - 3.7 * size, 2.9 * size, self.wing_z)
                else:
                    size = radius * (0.5 if pairs == 1 else 0.38) * self._about(0.12)
                    self._body(x, edge - 3.2 * size, edge + 0.9 * size, size, max(self.wing_z - size, size), paint)
        if design.engines == 3 and design.mount != "inside":
            self._body(0, 0.78 * length, 0.98 * length, 0.42 * radius, self.z + 1.3 * radius, self.livery.fin)

    def _propeller(self, x: float, y: float, blade: float, z: float) -> None:
        corners = ((x - blade, y, z), (x + blade, y, z), (x + blade, y + 0.15, z), (x - blade, y + 0.15, z))
        self.panels.append(Panel(corners, 0.3, grey(70), 0, 1, 1, PAIR if x else SINGLE))

    def _tail(self) -> None:
        design, length, livery = self.design, self.length, self.livery
        half = min(design.tail_span * design.span * self.scale / 2 * self._about(0.05), 0.9 * self.half)
        slope = (
            0.16
            if design.wing == "straight"
            else 0.85
            if self.compact
            else math.tan(math.radians((design.sweep or 28) + 5))
        )
        chord = half * (0.95 if self.compact else 0.5 if design.wing == "straight" else 0.66)
        tip, fin = (
            0.28 * chord + (0.26 * chord if design.wing == "straight" else 0),
            0.155 * min(length, 2.1 * self.half),
        )
        back = length * (1 if design.tail == "t" or self.compact else 0.985)
        front = back - max(slope * half + tip, chord)
        fin_foot = self.z + 0.6 * self.depth
        if design.tail == "canard":
            stations = [(0, 0.24 * length, 0.37 * length), (half, 0.35 * length, 0.39 * length)]
            self._surface(stations, self.z + 0.3 * self.depth, 0, livery.tailplane)
        elif design.tail != "none":
            stations = [(0, front, front + chord), (half, front + slope * half, front + slope * half + tip)]
            z, rise = (fin_foot + fin, 0) if design.tail == "t" else (self.z + 0.3 * self.depth, 0.08)
            self._surface(stations, z, rise, livery.tailplane)
        # No satellite looks straight down, so a fin shows one side.
        lean, twin = self.rng.uniform(-0.22, 0.22) * fin, design.tail == "twin"
        x = (0.8 * self.radius if self.compact else 0.95 * half) * twin
        top_front = front if design.tail == "t" else 0.93 * length
        foot_front, top_back, width = top_front - 0.85 * fin, min(top_front + 0.35 * fin, 0.995 * length), 0.045 * fin
        if design.tail == "t":
            lean *= 0.4
        lean += math.copysign(width, lean)
        foot = x - math.copysign(width, lean)
        corners = (
            (foot, foot_front, fin_foot),
            (x + lean, top_front, fin_foot + fin),
            (x + lean, top_back, fin_foot + fin),
            (foot, min(foot_front + 1.1 * fin, top_back), fin_foot),
        )
        self.panels.append(Panel(corners, fin, livery.fin, 0, 1, 1, PAIR if twin else SINGLE))
