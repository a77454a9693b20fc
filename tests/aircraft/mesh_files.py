"""Meshes for tests, made from the catalogue's own drawings."""

import numpy as np
import trimesh

from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.catalogue import catalogue
from atss.aircraft.target import TOP, UNDERSIDE


def corners_of(name, pixels=64, seed=0):
    """Each pixel as three crossed plates. x is to starboard, y forward and z up."""
    design = catalogue()[name]
    target = render_airframe(design, design.length, design.span, max(design.length, design.span) / pixels, seed)
    rows, x = np.nonzero(target.mask)
    y, top, low = -rows, target.relief[rows, x, TOP], target.relief[rows, x, UNDERSIDE]
    low = np.minimum(low, top - 0.4)
    plates = [
        [(x, y, top), (x + 1, y, top), (x + 1, y + 1, top), (x, y + 1, top)],
        [(x, y + 0.5, top), (x + 1, y + 0.5, top), (x + 1, y + 0.5, low), (x, y + 0.5, low)],
        [(x + 0.5, y, top), (x + 0.5, y + 1, top), (x + 0.5, y + 1, low), (x + 0.5, y, low)],
    ]
    quads = np.array(plates, float).transpose(0, 3, 1, 2).reshape(-1, 4, 3)
    return np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


def mesh_of(name, **options):
    corners = corners_of(name, **options)
    return trimesh.Trimesh(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3), process=False)
