"""The one sun that lights a scene."""

import math
from datetime import datetime
from typing import NamedTuple

import numpy as np

from atss.errors import AtssError

LOWEST = 5.0  # degrees; shadows are then over eleven times the height


class Sun(NamedTuple):
    azimuth: float  # degrees clockwise from true north
    elevation: float
    origin: str = "manifest"
    sureness: float | None = None  # of one estimated from the pixels: how far its shadows agree, from 0 to 1

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Sun:
        return cls(round(rng.uniform(0, 360), 1), round(rng.triangular(25, 65, 78), 1), "seed")

    @classmethod
    def at(cls, time: datetime, longitude: float, latitude: float) -> Sun:
        from astral import Observer, sun

        observer = Observer(latitude, longitude)
        found = cls(round(sun.azimuth(observer, time), 2), round(sun.elevation(observer, time), 2), "time")
        if found.elevation < LOWEST:
            raise AtssError(f"at {time} the sun stands at {found.elevation}°, under {LOWEST}°: check the time zone")
        return found

    @classmethod
    def recorded(cls, azimuth: float, elevation: float) -> Sun:
        return cls(azimuth, min(max(elevation, LOWEST), 90), "metadata")

    def seen_from(self, heading: float) -> tuple[float, float, float]:
        """The unit vector to the sun in an aircraft's own axes: starboard, aft, up."""
        bearing, elevation = math.radians(self.azimuth - heading), math.radians(self.elevation)
        return math.sin(bearing) * math.cos(elevation), -math.cos(bearing) * math.cos(elevation), math.sin(elevation)
