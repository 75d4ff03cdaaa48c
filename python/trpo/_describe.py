"""Gymnasium's spaces in the form that Rust's `Space` is stored in."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

# As in Rust, which could refuse a larger space only once all its bounds had been written out.
MAX_SIZE = 2**24


def describe(space: spaces.Space[Any]) -> dict[str, Any]:
    if (size := _size(space)) > MAX_SIZE:
        raise ValueError(f"a {type(space).__name__} space has {size} elements, and may have {MAX_SIZE}")
    match space:
        case spaces.Discrete() if space.start == 0 and space.dtype == np.int64:
            return {"Discrete": int(space.n)}
        case spaces.Discrete():
            return _choices(space, np.asarray(space.n), np.asarray(space.start))
        case spaces.MultiDiscrete():
            return _choices(space, space.nvec, space.start)
        case spaces.MultiBinary():
            return {"MultiBinary": [int(length) for length in space.shape]}
        case spaces.Box():
            return {"Box": _box(space)}
        case spaces.Dict():
            if not all(isinstance(key, str) for key in space.spaces):
                raise ValueError(f"a Dict space's keys must be strings, unlike those of {space}")
            return {"Dict": [[key, describe(part)] for key, part in space.spaces.items()]}
        case spaces.Tuple():
            return {"Tuple": [describe(part) for part in space.spaces]}
    raise ValueError(
        f"a {type(space).__name__} space is not supported; the spaces are Box, Discrete, MultiDiscrete, "
        "MultiBinary, and Dict or Tuple of those"
    )


def _size(space: spaces.Space[Any]) -> int:
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        return sum(map(_size, space.values() if isinstance(space, spaces.Dict) else space))
    return math.prod(int(length) for length in space.shape or ())


def _array(space: spaces.Space[Any]) -> dict[str, Any]:
    return {"shape": [int(length) for length in space.shape or ()], "dtype": np.dtype(space.dtype).name}


def _choices(space: spaces.Space[Any], counts: NDArray[Any], starts: NDArray[Any]) -> dict[str, Any]:
    choices = {"counts": counts.ravel().tolist(), "starts": starts.ravel().tolist()}
    return {"MultiDiscrete": choices | _array(space)}


def _box(space: spaces.Box) -> dict[str, Any]:
    # A box of integers stores an infinite bound as its type's extreme.
    exact_low = np.where(_one_if_alike(space.bounded_below), _one_if_alike(space.low), -np.inf)
    exact_high = np.where(_one_if_alike(space.bounded_above), _one_if_alike(space.high), np.inf)
    with np.errstate(over="ignore"):
        low, high = exact_low.astype(np.float32), exact_high.astype(np.float32)
        # Rounded inward, so that an action in 32 bits lies within the bounds in 64.
        inner_low = np.where(low < exact_low, np.nextafter(low, np.inf), low)
        inner_high = np.where(high > exact_high, np.nextafter(high, -np.inf), high)
    fits = inner_low <= inner_high
    bounds = {"low": np.where(fits, inner_low, low), "high": np.where(fits, inner_high, high)}
    return {name: _bounds(values, space.low.size) for name, values in bounds.items()} | _array(space)


def _one_if_alike(array: NDArray[Any]) -> NDArray[Any]:
    flat = np.ravel(array)
    return flat[:1] if (flat == flat[:1]).all() else flat


def _bounds(values: NDArray[np.float32], count: int) -> Any:
    each = [_bound(value) for value in _one_if_alike(values).tolist()]
    return each if len(each) == count else {"all": each[0], "count": count}


def _bound(value: float) -> float | str:
    return str(value) if abs(value) == float("inf") else value
