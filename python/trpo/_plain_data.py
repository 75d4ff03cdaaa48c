"""Python values as JSON. Unlike a pickle, reading it runs no code, so it can be kept in a policy file."""

import base64
from collections import deque
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, deque)}
# An object with one of these stands for something outside it, such as a socket or a file.
RESOURCE_METHODS = ("close", "__exit__", "__del__")
MAX_DEPTH = 8
# What a Python object counts for, in elements of an array.
ITEM_SIZE = 4


class NotPlainError(Exception):
    pass


class Encoder:
    """Takes numbers, text and arrays, in any collections and objects, up to a total size."""

    def __init__(self, room: int) -> None:
        self._room = room

    def encode(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, (np.ndarray, np.generic)):
            return self._array(value)
        if value is None or type(value) in (bool, int, float, str):
            return value
        if depth == MAX_DEPTH:
            raise NotPlainError
        if type(value) in COLLECTIONS.values():
            self._take(ITEM_SIZE * len(value))
            return {type(value).__name__: [self.encode(item, depth + 1) for item in value]}
        if isinstance(value, dict):
            return {"dict": self._pairs(value, depth + 1)}
        if _is_record(value):
            return {"object": self._pairs(vars(value), depth + 1)}
        raise NotPlainError

    def _pairs(self, entries: dict[Any, Any], depth: int) -> list[list[Any]]:
        self._take(ITEM_SIZE * len(entries))
        return [[self.encode(key, depth), self.encode(item, depth)] for key, item in entries.items()]

    def _array(self, array: Any) -> dict[str, Any]:
        if array.dtype.kind not in "biuf":
            raise NotPlainError
        self._take(array.size)
        kind = "array" if isinstance(array, np.ndarray) else "scalar"
        return {kind: [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]}

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise NotPlainError


def decode(stored: Any, present: Any = None) -> Any:
    """The stored value, to replace `present`. Objects and containers are refilled, and keep their types."""
    if not isinstance(stored, dict):
        return stored
    ((kind, body),) = stored.items()
    if kind in ("array", "scalar"):
        dtype, shape, content = body
        array = np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
        return array if kind == "array" else array[()]
    if kind == "dict":
        return _refill(present if isinstance(present, dict) else {}, body)
    if kind == "object":
        if not _is_record(present):
            raise NotPlainError
        _refill(vars(present), body)
        return present
    is_alike = type(present) is COLLECTIONS[kind]
    before = dict(enumerate(present)) if is_alike else {}
    items = [decode(item, before.get(index)) for index, item in enumerate(body)]
    if is_alike and isinstance(present, (list, deque)):
        present.clear()
        present.extend(items)
        return present
    return COLLECTIONS[kind](items)


def _refill(entries: dict[Any, Any], pairs: list[list[Any]]) -> dict[Any, Any]:
    stored = {decode(key): item for key, item in pairs}
    decoded = {key: decode(item, entries.get(key)) for key, item in stored.items()}
    entries.clear()
    for key, item in decoded.items():
        entries[key] = item
    return entries


def _is_record(value: Any) -> bool:
    """Whether it is an object that only holds values."""
    is_other = isinstance(value, (type, ModuleType, gymnasium.Space)) or hasattr(value, "__name__")
    is_resource = any(hasattr(type(value), method) for method in RESOURCE_METHODS)
    return not (is_other or is_resource) and bool(getattr(value, "__dict__", None))
