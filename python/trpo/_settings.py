"""Settings as Rust takes them, and as a model shows them."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn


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


def shown(config: str) -> dict[str, Any]:
    """The settings in a config.toml, which refuse to be changed."""
    settings = tomllib.loads(config)
    del settings["format_version"]
    return _ReadOnlyDict({key: _read_only(value) for key, value in settings.items()})


def _read_only(value: Any) -> Any:
    if isinstance(value, dict):
        return _ReadOnlyDict({key: _read_only(part) for key, part in value.items()})
    return _ReadOnlyList(map(_read_only, value)) if isinstance(value, list) else value


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(
        "a run's settings cannot be changed; pass them as TRPO(env, settings=...), for which "
        "copy.deepcopy(model.settings) gives a copy to change"
    )


# Subclasses, so that they still compare, print and turn into JSON as plain ones do. Their copies are plain.
class _ReadOnlyDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _ReadOnlyList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
