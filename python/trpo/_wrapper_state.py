"""What an environment's wrappers have learned, such as the statistics of `NormalizeObservation`."""

import copy
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from trpo._layers import Env, Vector, is_gymnasiums, layers
from trpo._plain_data import Encoder, NotPlainError, decode

# Gymnasium's own bookkeeping, which every wrapper has.
INHERITED = {"env", "_action_space", "_observation_space", "_metadata", "_cached_spec", "_saved_kwargs"}
STATISTICS = ("obs_rms", "return_rms")
# An attribute that outgrows this, and room for a few observations, is a log or a data set.
ROOM = 2**16
OBSERVATIONS = 8


class WrapperState:
    """The wrappers' attributes that hold plain data, and that have changed since this was made."""

    def __init__(self, envs: Sequence[Env | Vector], observation_size: int) -> None:
        self._room = ROOM + OBSERVATIONS * observation_size
        self._wrappers: dict[str, Any] = {}
        seen: Counter[str] = Counter()
        wrappers = [wrapper for env in envs for wrapper in reversed(layers(env)[:-1])]
        for wrapper in filter(_can_learn, wrappers):
            kind = type(wrapper).__name__
            self._wrappers[f"{kind} {seen[kind]}"] = wrapper
            seen[kind] += 1
        self._initial = dict(self._encoded())

    @property
    def can_learn(self) -> bool:
        return bool(self._wrappers)

    def learned(self) -> str | None:
        changed = [
            (*place, value)
            for place, value in self._encoded()
            if value != self._initial.get(place) and not self._may_be_handle(*place, value)
        ]
        return json.dumps(changed) if changed else None

    def adopt(self, learned: str, everything: bool) -> None:
        """Takes over what the wrappers of the same names have learned elsewhere.

        Without `everything`, only running statistics. Other state may be one copy's own, such as its place in
        a data set, or something that the user has set anew.
        """
        for label, name, value in json.loads(learned):
            if label in self._wrappers and (everything or _is_statistics(value)):
                attributes = vars(self._wrappers[label])
                with suppress(NotPlainError):
                    attributes[name] = decode(value, attributes.get(name))

    def detach(self) -> None:
        """Gives the wrappers copies of their data, which a function may share among all that it makes."""
        copies: dict[int, Any] = {}
        for label, name in self._initial:
            attributes = vars(self._wrappers[label])
            attributes[name] = copy.deepcopy(attributes[name], copies)

    def freeze(self) -> None:
        for wrapper in self._wrappers.values():
            if hasattr(wrapper, "update_running_mean"):
                wrapper.update_running_mean = False

    def _may_be_handle(self, label: str, name: str, value: Any) -> bool:
        """A file descriptor that was opened on first use looks like this, and is no other copy's to write to."""
        before = self._initial.get((label, name), getattr(type(self._wrappers[label]), name, None))
        return type(value) is int and (before is None or before == -1)

    def _encoded(self) -> Iterator[tuple[tuple[str, str], Any]]:
        for label, wrapper in self._wrappers.items():
            for name in _attributes(wrapper):
                with suppress(NotPlainError):
                    yield (label, name), Encoder(self._room).encode(vars(wrapper)[name])


def _is_statistics(encoded: Any) -> bool:
    """Whether it is an object like the `RunningMeanStd` of Gymnasium and of Stable-Baselines3."""
    fields = encoded.get("object", ()) if isinstance(encoded, dict) else ()
    return {"mean", "var", "count"} <= {name for name, _ in fields}


def _can_learn(wrapper: Any) -> bool:
    return not is_gymnasiums(wrapper) or bool(_attributes(wrapper))


def _attributes(wrapper: Any) -> list[str]:
    """Those that can outlast an episode. In Gymnasium's own wrappers, only running statistics do."""
    if is_gymnasiums(wrapper):
        # Not by `vars`, after which Python reads an object's attributes more slowly.
        return [name for name in STATISTICS if hasattr(wrapper, name)]
    return [name for name in vars(wrapper) if name not in INHERITED]
