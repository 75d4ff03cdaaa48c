"""Between a space's values and the flat rows of floats that Rust takes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Leaf:
    """A space with no parts."""

    kind: str
    path: tuple[str | int, ...]
    columns: slice
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # The options of each choice, and the numbers that the first options stand for, unless all are 0.
    counts: tuple[int, ...]
    starts: NDArray[np.int64] | None

    def within(self, value: Any) -> Any:
        for key in self.path:
            try:
                value = value[key]
            except (LookupError, TypeError):
                raise ValueError(f"the observation has no part {key!r}, which its space has") from None
        return value

    def encode(self, value: Any, batch: tuple[int, ...]) -> NDArray[Any]:
        """This part of a value, or of a batch of them, as one row for each."""
        array = np.asarray(self.within(value) if self.path else value)
        if array.shape != batch + self.shape and array.squeeze().shape != tuple(
            length for length in batch + self.shape if length != 1
        ):
            name = "".join(f"[{key!r}]" for key in self.path)
            raise ValueError(f"observation{name} has shape {array.shape}, but must have {batch + self.shape}")
        array = array.reshape(*batch, self.columns.stop - self.columns.start)
        return array if self.starts is None else array.astype(np.int64) - self.starts

    def decode(self, rows: Floats) -> Any:
        values = rows[..., self.columns]
        numbers = values if self.starts is None else values.astype(np.int64) + self.starts
        array = numbers.astype(self.dtype).reshape(rows.shape[:-1] + self.shape)
        # A single choice is a number, which can be a dictionary's key as an array cannot.
        return array[()] if self.counts else array


class Flat:
    """A space, from its stored form."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = stored
        self.leaves: list[Leaf] = []
        self.size = 0
        self._add(stored, ())
        self.mask_size = sum(sum(leaf.counts) for leaf in self.leaves)
        self.only = self.leaves[0] if self.leaves and not self.leaves[0].path else None

    def _add(self, stored: Mapping[str, Any], path: tuple[str | int, ...]) -> None:
        ((kind, body),) = stored.items()
        if kind in ("Dict", "Tuple"):
            for key, part in body if kind == "Dict" else enumerate(body):
                self._add(part, (*path, key))
            return
        if kind == "Discrete":
            body = {"shape": [], "dtype": "int64", "counts": [body]}
        elif kind == "MultiBinary":
            body = {"shape": body, "dtype": "int8", "counts": [2] * math.prod(body)}
        shape, counts = tuple(body["shape"]), tuple(body.get("counts", ()))
        starts = np.array(body["starts"], np.int64) if any(body.get("starts", ())) else None
        columns = slice(self.size, self.size + math.prod(shape))
        self.leaves.append(Leaf(kind, path, columns, shape, np.dtype(body["dtype"]), counts, starts))
        self.size = columns.stop

    def batch_shape(self, value: Any) -> tuple[int, ...]:
        """() for one value, and (n,) for a batch."""
        leaf = self.leaves[0]
        shape = np.shape(leaf.within(value))
        return shape[:1] if len(shape) == len(leaf.shape) + 1 else ()

    def write(self, value: Any, rows: Floats) -> None:
        """Writes a value into a row, or a batch into a matrix."""
        for leaf in self.leaves:
            rows[..., leaf.columns] = leaf.encode(value, rows.shape[:-1])

    def read(self, rows: Floats) -> Any:
        """The value in a row, or the batch in a matrix."""
        if self.only:
            return self.only.decode(rows)
        return _assemble(self._stored, (leaf.decode(rows) for leaf in self.leaves))

    def write_mask(self, mask: Any, row: Floats) -> None:
        """Takes a flag for each option of each choice, or a mask as `Space.sample` does."""
        if _is_flat(mask, self.mask_size):
            row[:] = np.ravel(mask)
            return
        parts = [_leaf_mask(leaf, mask) for leaf in self.leaves if leaf.counts]
        flags = np.concatenate(parts)
        if flags.size != self.mask_size:
            raise ValueError(
                f"the action mask has {flags.size} flags, but there are {self.mask_size} options"
            )
        row[:] = flags


def of_copy(batch: Any, index: int) -> Any:
    """One copy's part of a batch that is laid out as a vector environment's `info` entries are."""
    if isinstance(batch, dict):
        return {key: of_copy(part, index) for key, part in batch.items()}
    return None if batch is None else batch[index]


def _assemble(stored: Mapping[str, Any], leaves: Iterator[Any]) -> Any:
    if "Dict" in stored:
        return {key: _assemble(part, leaves) for key, part in stored["Dict"]}
    if "Tuple" in stored:
        return tuple(_assemble(part, leaves) for part in stored["Tuple"])
    return next(leaves)


def _is_flat(mask: Any, size: int) -> bool:
    if isinstance(mask, np.ndarray):
        return mask.size == size and mask.dtype != object
    return isinstance(mask, (list, tuple)) and len(mask) == size and all(map(np.isscalar, mask))


def _leaf_mask(leaf: Leaf, mask: Any) -> NDArray[Any]:
    for key in leaf.path:
        try:
            mask = None if mask is None else mask[key]
        except (LookupError, TypeError):
            raise ValueError(f"the action mask has no part {key!r}, and no flag for each option") from None
    if mask is None:
        return np.ones(sum(leaf.counts))
    flags = _numbers(mask)
    if leaf.kind == "MultiBinary" and flags.size == len(leaf.counts):
        # 0 and 1 fix a bit, and 2 leaves it free.
        return np.stack([flags != 1, flags != 0], axis=1).ravel()
    return flags


def _numbers(nested: Any) -> NDArray[Any]:
    is_ragged = isinstance(nested, (list, tuple)) or getattr(nested, "dtype", None) == np.dtype(object)
    return np.concatenate([_numbers(part) for part in nested]) if is_ragged else np.ravel(nested)
