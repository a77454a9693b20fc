"""How metres on the ground, east and true north, map to a scene's pixels."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from atss.errors import AtssError

if TYPE_CHECKING:
    from pyproj import Transformer


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer:
    from pyproj import Transformer

    return Transformer.from_crs(source, target, always_xy=True)


@dataclass(frozen=True)
class Ground:
    gsd: float | None = None  # metres per pixel as stated; it overrides the georeference's scale
    crs: str | None = None
    transform: tuple[float, ...] | None = None  # pixels to CRS: the six numbers of an Affine

    @property
    def has_scale(self) -> bool:
        return bool(self.gsd or self.crs)

    @property
    def affine(self) -> np.ndarray:
        if self.crs is None or self.transform is None:
            raise AtssError("the scene has no georeference, so positions in it must be given in pixels")
        return np.array([self.transform[:3], self.transform[3:], (0, 0, 1)])

    def from_crs(self, points: np.ndarray, crs: str = "EPSG:4326") -> np.ndarray:
        """Pixel (x, y) of each (easting, northing) or (longitude, latitude)."""
        inverse = np.linalg.inv(self.affine)
        projected = np.column_stack(_transformer(crs, self.crs).transform(*points.T.tolist()))
        with np.errstate(invalid="ignore"):  # points outside the projection come back infinite
            if self.crs and self.crs.startswith("GEOG"):  # a scene across the antimeridian runs past 180°
                projected[:, 0] -= 360 * np.round((projected[:, 0] - self.affine[0, 2]) / 360)
            return projected @ inverse[:2, :2].T + inverse[:2, 2]

    def to_crs(self, pixels: np.ndarray, crs: str) -> np.ndarray:
        projected = pixels @ self.affine[:2, :2].T + self.affine[:2, 2]
        return np.column_stack(_transformer(self.crs, crs).transform(*projected.T.tolist()))

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        return self.to_crs(pixels, "EPSG:4326")

    def frames(self, pixels: np.ndarray) -> np.ndarray:
        """At each pixel position, the matrix that takes metres (east, north) to pixels (x, y)."""
        if self.crs is None:
            if self.gsd is None:
                raise AtssError("the resolution is unknown: give `gsd` in metres per pixel")
            return np.array([[(1 / self.gsd, 0), (0, -1 / self.gsd)]]).repeat(len(pixels), 0)
        from pyproj import Geod

        # Geodesic steps are right whatever the projection does to scale and to north.
        geod, here = Geod(ellps="WGS84"), self.to_lonlat(pixels)
        steps = []
        for step in np.eye(2):
            azimuth, _, metres = geod.inv(*here.T.tolist(), *self.to_lonlat(pixels + step).T.tolist())
            steps.append(np.c_[np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))] * np.c_[metres])
        to_metres = np.stack(steps, axis=-1)
        if not (np.isfinite(to_metres).all() and np.linalg.det(to_metres).all()):
            raise AtssError("the georeference puts the scene outside its CRS: check `crs`")
        frames = np.linalg.inv(to_metres)
        return frames * (resolution(frames) / self.gsd)[:, None, None] if self.gsd else frames

    def frame(self, x: float, y: float) -> np.ndarray:
        return self.frames(np.array([[x, y]], float))[0]


def resolution(frames: np.ndarray) -> np.ndarray:
    """Metres per pixel: the side of a square with one pixel's area."""
    return np.abs(np.linalg.det(frames)) ** -0.5


def heading_of(steps: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Of a step in pixels, or of each row of them."""
    east, north = np.linalg.inv(frame) @ steps.T
    return np.degrees(np.arctan2(east, north)) % 360


def body_axes(heading: np.ndarray) -> np.ndarray:
    """Matrices from an aircraft's own metres (to starboard, aft) to metres (east, north)."""
    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    return np.array([cos, -sin, -sin, -cos]).T.reshape(*sin.shape, 2, 2)
