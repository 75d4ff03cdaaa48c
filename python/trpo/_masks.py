"""Where an environment gives its action mask."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from gymnasium.vector import VectorEnv

from trpo._flat import Flat, Floats
from trpo._layers import Env, Vector, layers

KEY = "action_mask"
ATTRIBUTE = "action_masks"


class MaskOrigin(Enum):
    """The first of these that an environment has is used."""

    # `action_masks`, as a method, a property or an array.
    ATTRIBUTE = auto()
    INFO = auto()
    OBSERVATION = auto()


def find_mask(env: Env | Vector, spaces: Mapping[str, Any], info: Mapping[str, Any]) -> MaskOrigin | None:
    """For an environment whose reset has just given this `info`."""
    if mask_reader(env):
        return MaskOrigin.ATTRIBUTE
    if KEY in info:
        return MaskOrigin.INFO
    return MaskOrigin.OBSERVATION if ObservedMask.is_in(spaces) else None


def mask_reader(env: Env | Vector) -> Callable[[], Any] | None:
    """A function that gives `action_masks` as it is then. For a vector, that holds a mask for each copy."""
    for layer in layers(env):
        found = getattr(layer, ATTRIBUTE, None)
        if found is not None:
            return found if callable(found) else lambda: getattr(layer, ATTRIBUTE)  # noqa: B023
    copies: Any = env.unwrapped
    if not (isinstance(env, VectorEnv) and hasattr(copies, "call")):
        return None
    have_one = copies.call("has_wrapper_attr", ATTRIBUTE)
    if any(have_one) and not all(have_one):
        raise ValueError(f"only some copies have `{ATTRIBUTE}`, but all or none must")
    if all(have_one) and any(mask is not None for mask in copies.call(ATTRIBUTE)):
        return lambda: copies.call(ATTRIBUTE)
    return None


class ObservedMask:
    """Copies `observation["action_mask"]` to the end of a row, where Rust takes the mask from."""

    @staticmethod
    def is_in(spaces: Mapping[str, Any]) -> bool:
        return KEY in dict(spaces["observation"].get("Dict", ())) and Flat(spaces["action"]).mask_size > 0

    def __init__(self, spaces: Mapping[str, Any]) -> None:
        observation = Flat(spaces["observation"])
        start = next(leaf.columns.start for leaf in observation.leaves if leaf.path[0] == KEY)
        self._part = Flat(dict(spaces["observation"]["Dict"])[KEY])
        self._columns = slice(start, start + self._part.size)
        self._flags = slice(observation.size, None)
        self._action = Flat(spaces["action"])
        only = self._part.only
        self._is_flags = (
            only is not None and only.starts is None and self._part.size == self._action.mask_size
        )

    def copy_within(self, rows: Floats, indices: Sequence[int]) -> None:
        for index in indices:
            row = rows[index]
            if self._is_flags:
                row[self._flags] = row[self._columns]
            else:
                self._action.write_mask(self._part.read(row[self._columns]), row[self._flags])
