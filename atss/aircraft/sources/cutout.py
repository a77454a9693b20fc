"""`source: cutout`: the user's own examples, cut out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from atss.aircraft.chips.cut import Chip
from atss.aircraft.sources import Order, Request, Sizes, Source
from atss.aircraft.target import Target, from_picture
from atss.errors import AtssError, suggestion
from atss.scenes.look import Levels


@lru_cache(maxsize=128)
def _cut_out(pixels: bytes, side: int, mirrored: bool, levels: Levels) -> Target:
    """Known by its pixels, since each task brings its own copy of a chip."""
    rgba = np.frombuffer(pixels, np.uint8).reshape(side, side, 4)
    return from_picture(rgba[:, ::-1] if mirrored else rgba, levels)


@dataclass(frozen=True)
class CutoutSource(Source):
    chips: Mapping[int, Chip]
    targets: dict[tuple[int, bool], Target] = field(default_factory=dict)

    def target(self, order: Order) -> Target:
        key = (order.variant, bool(order.seed % 2))
        if key not in self.targets:
            chip = self.chips[order.variant]
            black, white = map(tuple, chip.levels)
            self.targets[key] = _cut_out(chip.rgba.tobytes(), len(chip.rgba), key[1], (black, white))
        return self.targets[key].sized(order.length)

    def only(self, variants: Sequence[int]) -> Source:
        return CutoutSource({variant: self.chips[variant] for variant in variants})


def open_source(request: Request) -> tuple[Source, Sizes]:
    name, examples = request.type, request.examples.chips
    if not examples.chips:
        raise AtssError(f"no example can be cut out: {examples.describe()}")
    if name not in examples.classes:
        raise AtssError(f"the examples have no class '{name}'. {suggestion(name, examples.classes)}")
    chips = [chip for chip in examples.chips if chip.category == name]
    sizes = Sizes.alike(name, [chip.length for chip in chips], [chip.aspect for chip in chips])
    return CutoutSource(dict(enumerate(chips))), sizes
