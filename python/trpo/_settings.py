"""Settings as Rust takes them."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any


def entries(settings: Mapping[str, Any], section: str = "") -> Iterator[tuple[str, str, bool]]:
    """Each dotted key, its value, and whether that is plain text or else TOML."""
    for name, value in settings.items():
        key = section + name
        if isinstance(value, Mapping):
            yield from entries(value, key + ".")
        elif value is None:
            yield key, "unset", True
        elif isinstance(value, (str, os.PathLike)):
            yield key, os.fspath(value), True
        else:
            yield key, _toml(key, value), False


def _toml(key: str, value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(_toml(key, item) for item in value) + "]"
    if isinstance(value, (bool, int, str)):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return repr(value)
    raise TypeError(
        f"`{key}` takes numbers, truth values, text or lists of those, not a {type(value).__name__}"
    )
