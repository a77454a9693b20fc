"""An airport with no aircraft on it: runways, aprons, terminals and their clutter."""

from itertools import pairwise

from atss.scenes.drawn import land
from atss.scenes.drawn.sketch import Colour, Sketch, scaled

MARKINGS: tuple[Colour, ...] = ((205, 180, 90), (205, 180, 90), land.WHITE, (170, 80, 70), (50, 50, 50))
# Painted signs, each as strokes in a unit square: a cross, an arrow, a chevron, a T and an H.
SIGNS = (
    ((-1 - 1j, 1 + 1j), (-1 + 1j, 1 - 1j)),
    ((-1, 1), (0.4 - 0.4j, 1, 0.4 + 0.4j)),
    ((-0.5 - 1j, 0.5, -0.5 + 1j),),
    ((-1, 1), (1 - 0.7j, 1 + 0.7j)),
    ((-1 - 0.6j, 1 - 0.6j), (-1 + 0.6j, 1 + 0.6j), (-0.6j, 0.6j)),
)


def runway(sketch: Sketch) -> None:
    rng, middle, along = sketch.rng, sketch.place(), sketch.direction()
    width, surface = rng.uniform(20, 60), land.pavement(sketch)
    for _ in range(rng.randint(1, 5)):
        start = middle + along * rng.uniform(-250, 250)
        taxiway = sketch.curve(start, along * rng.choice((1j, -1j, sketch.direction())), 300, rng.gauss(0, 0.004))
        breadth = rng.uniform(12, 30)
        sketch.line(taxiway, breadth * rng.uniform(1, 1.7), land.pavement(sketch), 0)
        sketch.line(taxiway, breadth, sketch.near(surface))
        sketch.line(taxiway, 0.2, MARKINGS[0])
    sketch.box(middle, along, 2000, width * 1.25, land.pavement(sketch))
    sketch.box(middle, along, 2000, width, surface)
    sketch.box(middle, along, rng.uniform(0, 900), width / 4, scaled(surface, rng.uniform(0.5, 1)))
    for step in range(-12, 12):
        sketch.box(middle + along * 50 * step, along, 30, 0.6, land.WHITE)
    for _ in range(rng.randint(0, 4)):
        at, length, bars = middle + along * rng.uniform(-300, 300), rng.uniform(15, 50), rng.randint(1, 5)
        for bar in range(bars):
            for side in (1j, -1j):
                aside = side * width * (0.42 - 0.3 * bar / bars)
                sketch.box(at + along * aside, along, length, 0.15 * width / bars, land.WHITE)


def apron(sketch: Sketch) -> None:
    rng, middle, along, surface = sketch.rng, sketch.place(), sketch.direction(), land.pavement(sketch)
    length, width = sketch.between(250, 1200), sketch.between(150, 900)
    sketch.box(middle, along, length, width, surface)

    def spot() -> complex:
        return middle + along * complex(rng.uniform(-0.5, 0.5) * length, rng.uniform(-0.5, 0.5) * width)

    wear = rng.uniform(0.03, 0.3)
    for _ in range(rng.randint(10, 160)):
        sketch.box(spot(), along, sketch.between(4, 90), sketch.between(4, 40), sketch.near(surface, wear, 0.02))
    for _ in range(rng.randint(5, 90)):
        heading = along * rng.choice((1, 1j, -1, -1j, sketch.direction()))
        path = sketch.curve(spot(), heading, sketch.between(20, 300), rng.choice((0, 0, rng.gauss(0, 0.03))), 4)
        paint = rng.choice(MARKINGS)
        share = rng.uniform(0.2, 0.9)  # a line is thinner than a pixel
        faded = [share * own + (1 - share) * under for own, under in zip(paint, surface, strict=True)]
        sketch.line(path, 0.3, (faded[0], faded[1], faded[2]))
    for _ in range(rng.randint(0, 12)):
        at, turn, colour = spot(), sketch.direction() * sketch.between(3, 18), rng.choice(MARKINGS)
        for stroke in rng.choice(SIGNS):
            sketch.line([at + turn * point for point in stroke], abs(turn) * rng.uniform(0.05, 0.25), colour)


def _gate(sketch: Sketch, wall: complex, outward: complex, roof: Colour) -> None:
    """Jet bridges with no aircraft at them, and the vehicles that wait there."""
    rng = sketch.rng
    sketch.gates.append((wall, outward))
    stain = wall + outward * rng.uniform(20, 45)
    sketch.line((wall, wall + outward * 70), 0.2, rng.choice(MARKINGS))
    for side in (6j, -6j) if rng.random() < 0.3 else ():
        sketch.disc(stain + outward * side, rng.uniform(1, 3), sketch.near((70, 68, 64)), None)
    elbow = wall + outward * complex(rng.uniform(3, 30), rng.gauss(0, 4))
    sketch.line((wall, elbow), rng.uniform(2, 4), roof, 5)
    for _ in range(rng.choice((1, 1, 2, 3))):
        end = elbow + outward * complex(rng.uniform(4, 22), rng.uniform(-18, 18))
        sketch.line((elbow, end), rng.uniform(2, 3.5), roof, 5)
        sketch.disc(end, rng.uniform(1.5, 2.8), sketch.near(roof), None, rng.choice((4, 12)))
    for _ in range(rng.randint(0, 24)):
        at = wall + outward * complex(rng.uniform(3, 55), rng.uniform(-25, 25))
        land.vehicle(sketch, at, outward * rng.choice((1, 1j, sketch.direction())))


def terminal(sketch: Sketch) -> None:
    rng, width, roof, bridge = sketch.rng, sketch.between(8, 50), sketch.paint(), sketch.paint(0.7)
    step = rng.uniform(35, 70)
    spine = sketch.curve(sketch.place(), sketch.direction(), rng.uniform(80, 450), rng.gauss(0, 0.005), step)
    sketch.line(spine, width + rng.uniform(120, 260), land.pavement(sketch), 0)
    height = rng.uniform(6, 18)
    for here, there in pairwise(spine):
        along = (there - here) / step
        for side in (1j, -1j):
            _gate(sketch, here + along * side * width / 2, along * side, bridge)
    for here, there in pairwise(spine):
        along, middle = (there - here) / step, (here + there) / 2
        sketch.box(middle, along, 1.1 * step, width, sketch.near(roof, 0.06, 0.01), height)
        if rng.random() < 0.5:
            land.building(sketch, middle, along, rng.uniform(0.3, 1) * step)
    radius = width * rng.uniform(0.5, 1.1)
    for _ in range(rng.randint(0, 6)):
        outward = sketch.direction()
        _gate(sketch, spine[-1] + outward * radius, outward, bridge)
    sketch.disc(spine[-1], radius, roof, height, rng.choice((4, 6, 24)))
