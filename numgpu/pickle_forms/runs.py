"""The pickles of trackers, orbits, space charge and self-fields."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from numgpu.ops.transfer import to_numpy
from numgpu.pickling import Form, Values, by_attributes, with_state
from numgpu.runtime.arrays import view
from numgpu.selffields import frame as at
from numgpu.selffields.field import SelfField, Solution
from numgpu.selffields.frame import Cathode
from numgpu.selffields.space_charge import SpaceCharge
from numgpu.tracking.host.orbits import CentreOrbits, Orbits
from numgpu.tracking.host.tracker import Tracker

_FRAME = {
    "centre": (at.CENTRE, 3),
    "beta": (at.BETA, 3),
    "gamma": (at.GAMMA, 1),
    "axes": (at.AXES, 9),
    "to_rest": (at.TO_REST, 9),
    "corner": (at.CORNER, 3),
    "inverse_spacing": (at.INV_CELL, 3),
    "charge": (at.CHARGE, 1),
    "semi_axes": (at.SEMI_AXES, 3),
    "image_weight": (at.IMAGE_WEIGHT, 1),
}
"""The places and lengths of what a self-field reads of its rest frame."""


def _tracker_values(tracker: Tracker) -> Values:
    return {each.name: getattr(tracker, each.name) for each in dataclasses.fields(Tracker) if each.init}


def _orbits_values(orbits: Orbits) -> Values:
    """The rows of other columns go along as attributes."""
    names = [each.name for each in dataclasses.fields(Orbits) if not each.name.startswith("_")]
    values = {name: vars(orbits)[name] for name in names if name in vars(orbits)}
    return values | {"t": dict(zip(("start", "dt", "every"), orbits._clock, strict=True))}


def _orbits(cls: type, /, t: Values, **values: Any) -> Orbits:
    return with_state(cls, _clock=(t["start"], t["dt"], t["every"]), **values)


def _self_field_values(field: SelfField) -> Values:
    tables: Any = field._tables
    frame = to_numpy(tables.frame.owner).tolist()
    own, mirrored = (table and to_numpy(table.owner)[..., :3] for table in (tables.own, tables.mirrored))
    return {
        "rest_frame": {name: frame[first : first + n] for name, (first, n) in _FRAME.items()},
        "E": own,
        "E_at_image": mirrored,
        "cathode": tables.cathode.z if tables.cathode.given else None,
    }


def _self_field(rest_frame: Values, E: Any, E_at_image: Any, cathode: float | None) -> SelfField:
    frame = np.zeros(at.SIZE)
    rest_frame = rest_frame if "beta" in rest_frame else _from_upright(rest_frame)
    for name, (first, n) in _FRAME.items():
        frame[first : first + n] = rest_frame[name]
    tables = [view(_with_next_Ez(values)) for values in (E, E_at_image) if values is not None]
    plane = Cathode(cathode is not None, cathode or 0.0)
    return SelfField(Solution(view(frame), at.Nodes(*E.shape[:3]), plane, *tables))


def _from_upright(frame: Values) -> Values:
    """A stored frame whose third axis is along its `momentum`, and whose `centroid` is not at its centre."""
    axes, (gamma,), centroid = np.reshape(frame["axes"], (3, 3)), frame["gamma"], np.array(frame["centroid"])
    return frame | {
        "centre": frame["centre"] + centroid / (1, 1, gamma) @ axes,
        "beta": frame["momentum"][0] / gamma * axes[2],
        "to_rest": (axes * [[1], [1], [gamma]]).ravel(),
        "corner": frame["corner"] - centroid,
        "image_weight": [1.0],
    }


def _with_next_Ez(E: Any) -> Any:
    """A table's fourth number at each node is the Ez of the next one."""
    table = np.empty((*E.shape[:3], 4))
    table[..., :3] = E
    table[:, :, :-1, 3] = E[:, :, 1:, 2]
    table[:, :, -1, 3] = E[:, :, -1, 2]
    return table


FORMS = [
    # Without binding, which with a `comm` would wait for the other ranks.
    Form("Tracker", Tracker, _tracker_values, functools.partial(with_state, Tracker)),
    Form("Orbits", Orbits, _orbits_values, functools.partial(_orbits, Orbits)),
    Form("CentreOrbits", CentreOrbits, _orbits_values, functools.partial(_orbits, CentreOrbits)),
    by_attributes(SpaceCharge, "shape", "every", "cathode", "current"),
    Form("SelfField", SelfField, _self_field_values, _self_field),
]
