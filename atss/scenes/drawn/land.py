"""What lies around an airport: fields, woods, water, roads and towns."""

from atss.scenes.drawn.sketch import Colour, Sketch, scaled

SOILS: tuple[Colour, ...] = (
    (78, 100, 60), (52, 72, 46), (112, 118, 84), (150, 136, 104), (196, 172, 134), (140, 100, 74), (96, 92, 78),
    (205, 205, 208),
)  # fmt: skip
PAVEMENTS: tuple[Colour, ...] = ((70, 70, 72), (104, 102, 98), (146, 143, 136), (178, 168, 148), (200, 196, 186))
WATERS: tuple[Colour, ...] = ((24, 44, 56), (50, 84, 84), (96, 104, 76))
WHITE: Colour = (235, 235, 228)


def pavement(sketch: Sketch) -> Colour:
    return sketch.near(sketch.rng.choice(PAVEMENTS), 0.15)


def terrain(sketch: Sketch) -> None:
    rng, along = sketch.rng, sketch.direction()
    soils = [sketch.near(rng.choice(SOILS)) for _ in range(3)]
    sketch.colour[:] = [min(level, 255) for level in soils[0]]
    for _ in range(rng.randint(0, 14)):
        middle, length, width = sketch.place(), sketch.between(30, 300), sketch.between(20, 160)
        colour = sketch.near(rng.choice(soils))
        sketch.box(middle, along, length, width, colour)
        pitch = sketch.between(2, 12)
        for row in range(int(width / pitch) if rng.random() < 0.4 else 0):
            sketch.box(middle + along * 1j * (row * pitch - width / 2), along, length, pitch / 3, scaled(colour, 0.85))
    for _ in range(rng.randint(0, 2)):  # bare patches, bunkers and snow have outlines of every kind
        sketch.cover(sketch.noise(sketch.between(12, 120)) > rng.uniform(0.6, 2), sketch.near(rng.choice(SOILS)))
    for _ in range(rng.randint(0, 8)):
        track = sketch.curve(sketch.place(), sketch.direction(), sketch.between(30, 400), rng.gauss(0, 0.012))
        sketch.line(track, sketch.between(1, 6), scaled(soils[0], rng.uniform(0.6, 1.8)))
    sketch.mottle(sketch.between(4, 60), rng.uniform(0.02, 0.14))


def woods(sketch: Sketch) -> None:
    crowns = sketch.noise(sketch.between(4, 12))
    density = sketch.noise(sketch.between(30, 200)) - sketch.rng.uniform(0.3, 2)
    tall = crowns + 1.5 * density.clip(max=0.5)
    grown = (tall > 0.3) & (sketch.height == 0)
    sketch.cover(grown, sketch.near((48, 68, 42), 0.35, 0.2))
    sketch.height[grown] = 3 + tall[grown] * sketch.rng.uniform(1.5, 4)


def harbour(sketch: Sketch) -> None:
    rng, middle, along = sketch.rng, sketch.place(), sketch.direction()
    sketch.disc(middle, sketch.between(60, 260), sketch.near(rng.choice(WATERS)), sides=rng.randint(4, 9))
    for _ in range(rng.randint(1, 5)):
        quay, length = middle + sketch.direction() * rng.uniform(0, 90), sketch.between(7, 45)
        sketch.box(quay, along, 100, rng.uniform(1.5, 5), sketch.paint(), 1)
        for berth in range(-int(120 / length), int(120 / length)):
            if rng.random() < 0.6:
                bow = along * rng.choice((1j, -1j)) * length * rng.uniform(0.7, 1)
                stern, colour = quay + along * berth * 0.4 * length, sketch.paint(0.7)
                hull = (0.12j, 0.6 + 0.15j, 1, 0.6 - 0.15j, -0.12j)
                sketch.polygon([stern + bow * point for point in hull], colour, 2)
                sketch.box(stern + 0.4 * bow, bow / abs(bow), 0.3 * length, 0.14 * length, sketch.paint(), 3)


def vehicle(sketch: Sketch, middle: complex, along: complex, lorries: float = 0.1) -> None:
    if sketch.rng.random() < lorries:
        sketch.box(middle, along, sketch.rng.uniform(6, 16), 2.3, sketch.paint(0.65), 3.5)
    else:
        sketch.box(middle, along, sketch.rng.uniform(2, 4.5), 1.5, sketch.paint(), 1.5)


def road(sketch: Sketch) -> None:
    rng, along, width = sketch.rng, sketch.direction(), sketch.between(5, 24)
    bend = rng.choice((0, rng.gauss(0, 0.003), rng.gauss(0, 0.02)))
    path = sketch.curve(sketch.place() - along * 200 * (bend < 0.01), along, 600, bend)
    raised = rng.choice((0, 0, 0, 7))
    sketch.line(path, width + rng.uniform(0, 3), sketch.paint(), raised)
    sketch.line(path, width, pavement(sketch))
    traffic = rng.uniform(0, 0.6)
    for here, there in zip(path[::2], path[1::2], strict=False):
        sketch.line((here, there), 0.2, WHITE)
        if rng.random() < traffic and not raised:
            ahead = (there - here) / abs(there - here)
            vehicle(sketch, here + ahead * 1j * rng.uniform(-0.4, 0.4) * width, ahead)


def yard(sketch: Sketch, paved: bool = True) -> None:
    """A car park, or rows of trailers, containers or baggage carts."""
    rng, middle, along = sketch.rng, sketch.place(), sketch.direction()
    length, width = rng.choice(((4.3, 1.6), (4.3, 1.6), (12, 2.3), (2.6, 1.7)))
    rows, columns, fullness = rng.randint(1, 8), rng.randint(4, 28), rng.uniform(0.3, 1)
    pitch, spacing, slant = length + rng.uniform(1, 6), width + rng.uniform(0.8, 1.6), rng.choice((1j, 1j, 0.6 + 0.8j))
    if paved:
        sketch.box(middle, along, columns * spacing + 8, rows * pitch + 8, pavement(sketch))
    white = rng.uniform(0.2, 0.9)
    for row in range(rows):
        for column in range(columns):
            if rng.random() < fullness:
                at = middle + along * complex((column - columns / 2) * spacing, (row - rows / 2 + 0.5) * pitch)
                sketch.box(at, along * slant, length, width, sketch.paint(white), width)


def building(sketch: Sketch, middle: complex, along: complex, size: float) -> None:
    """Wings at any angle make crosses, stars and arrows, which are what a detector mistakes for aircraft."""
    rng, roof, height = sketch.rng, sketch.paint(), min(sketch.between(4, 22), size / 2)
    width = size * sketch.between(0.12, 0.9)
    if rng.random() < 0.1:
        sketch.disc(middle, size / 2.5, roof, height, rng.choice((5, 6, 8, 24, 24)))
        sketch.disc(middle + sketch.lean * height, size / 2.5 * rng.random(), sketch.near(roof), None)
        return
    for _ in range(rng.choice((0, 0, 1, 1, 2, 4))):
        across = along * rng.choice((1j, -1j, sketch.direction()))
        reach = size * rng.uniform(0.3, 0.9)
        at = middle + along * size * rng.uniform(-0.45, 0.45) + across * reach * rng.choice((0, 0.45))
        sketch.box(at, across, reach, width * rng.uniform(0.4, 1), sketch.near(roof, 0.1), height * rng.uniform(0.6, 1))
    sketch.box(middle, along, size, width, roof, height)
    top = middle + sketch.lean * height * (height > 4)
    if (style := rng.random()) < 0.35:  # a ridge
        sketch.box(top + along * 0.25j * width, along, size, width / 2, scaled(roof, rng.uniform(0.6, 0.9)), None)
    elif style < 0.6:
        ribs, rib = rng.randint(3, 18), sketch.near(sketch.paint())
        for number in range(1, ribs):
            sketch.box(top + along * size * (number / ribs - 0.5), along, size / ribs / 4, 0.85 * width, rib, None)
    for _ in range(int(rng.uniform(0, min(size * width / 60, 30)))):
        at = top + along * complex(rng.uniform(-0.45, 0.45) * size, rng.uniform(-0.4, 0.4) * width)
        sketch.box(at, along, sketch.between(1, 7), sketch.between(1, 4), sketch.paint(), None)


def town(sketch: Sketch) -> None:
    rng, middle, along = sketch.rng, sketch.place(), sketch.direction()
    size = sketch.between(9, 90)
    pitch, reach, street = size * rng.uniform(1.2, 1.9), min(int(sketch.between(50, 220) / size), 6), pavement(sketch)
    for row in range(-reach, reach + 1):
        start = middle + along * complex(-reach, row + 0.5) * pitch
        if row % 2:
            sketch.line((start, start + along * 2 * reach * pitch), rng.uniform(4, 9), street, 0)
        for column in range(-reach, reach + 1):
            if rng.random() < 0.8:
                at = middle + along * complex(column + rng.gauss(0, 0.1), row + rng.gauss(0, 0.1)) * pitch
                building(sketch, at, along * rng.choice((1, 1j)), size * rng.uniform(0.6, 1.1))


def litter(sketch: Sketch) -> None:
    """Heaps of shapes that are nothing in particular, for all that real ground has and this does not."""
    rng = sketch.rng
    for _ in range(rng.randint(3, 30)):
        middle, size, main = sketch.place(), sketch.between(5, 50), sketch.paint(0.6)
        for _ in range(rng.randint(2, 9)):
            at = middle + sketch.direction() * size * rng.uniform(0, 0.4)
            colour, height = main if rng.random() < 0.7 else sketch.paint(), rng.choice((0, 1, 3, 6))
            if rng.random() < 0.6:
                sketch.box(
                    at, sketch.direction(), size * rng.random(), size * sketch.between(0.03, 0.25), colour, height
                )
            else:
                corners = [at + sketch.direction() * size * rng.uniform(0.05, 0.45) for _ in range(rng.randint(3, 5))]
                sketch.polygon(corners, colour, height)
