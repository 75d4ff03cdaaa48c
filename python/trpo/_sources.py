"""Where Python environments come from: the user's own, and Gymnasium's registry."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from gymnasium.vector import VectorEnv

from trpo._atari import Games, Recipe, needs_preprocessing
from trpo._environments import Adapter, Request, Separate, Together
from trpo._flat import Flat
from trpo._generators import GlobalGenerators
from trpo._layers import Env, Vector, local_copies
from trpo._masks import MaskOrigin
from trpo._names import OWN, name_of
from trpo._probe import DEFAULT_TIME_LIMIT, Profile, probe
from trpo._taps import watching
from trpo._workers import WorkersLostError, close_vector, prepare_workers
from trpo._wrapper_state import WrapperState

TIME_LIMIT = "env.max_episode_steps"


class Source:
    """What Rust makes its `Factory` of."""

    # How many copies there are, if no more can be made.
    copies: int | None = None
    # Whether runs on several threads may use it at once, as in a comparison.
    is_shared = False

    def __init__(self, name: str, profile: Profile) -> None:
        self.name = name
        self.keeps_time_limit = profile.keeps_time_limit
        self.observes_mask = profile.mask == MaskOrigin.OBSERVATION
        # Rust's `Spec`, as JSON.
        self.spec = json.dumps(
            profile.spaces | {"max_episode_steps": profile.time_limit, "masked": profile.mask is not None}
        )
        self._profile = profile
        self._observation_size = Flat(profile.spaces["observation"]).size

    def open(self, copies: int, evaluates: bool, seed: int, masked: bool) -> Adapter:
        generators = GlobalGenerators(seed, takes_turns=self.is_shared)
        mask = self._profile.mask if masked else None
        with generators:
            return self._make(Request(self._profile.spaces, mask, copies, evaluates, seed, generators))

    def check_setting(self, key: str) -> None:
        """Refuses a setting that could have no effect on an environment that is not given by its id."""
        if key.startswith("env.") and key != TIME_LIMIT:
            raise ValueError(f"`{key}` is for an environment that is given by its id")

    def lent(self, on_use: Callable[[], object]) -> AbstractContextManager[None]:
        """Calls `on_use` at its end, if the user's code has played on the training environment."""
        return watching(self._held_by_user(), on_use)

    def _make(self, request: Request) -> Adapter:
        raise NotImplementedError

    def _held_by_user(self) -> list[Env | Vector]:
        return []

    def _wrapper_state(self, *envs: Env | Vector) -> WrapperState:
        return WrapperState(envs, self._observation_size)


class OneObject(Source):
    copies = 1

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(name_of(env), probe(env, seed))
        self._env = env
        self._state = self._wrapper_state(env)
        self._is_new = True

    def _make(self, request: Request) -> Adapter:
        adapter = Separate(request, [self._env], [self._state], adopts=self._is_new)
        self._is_new = False
        return adapter

    def _held_by_user(self) -> list[Env | Vector]:
        return [self._env]


class FromFunction(Source):
    """Copies from a function, which has made `first` already."""

    def __init__(self, name: str, profile: Profile, function: Callable[[], Env], first: Env) -> None:
        super().__init__(name, profile)
        self._function = function
        self._first = first

    def _make(self, request: Request) -> Adapter:
        envs: list[Env] = []
        with ExitStack() as opened:
            for _ in range(request.copies):
                envs.append(opened.enter_context(closing(self._function())))
                if envs[-1].unwrapped is self._first.unwrapped:
                    raise ValueError(
                        "the function must make a new environment each time; to train on one, pass it itself"
                    )
            adapter = Separate(request, envs, [self._wrapper_state(env) for env in envs], adopts=True)
            adapter.closing.push(opened.pop_all())
        return adapter


class OneVector(Source):
    """A vector environment, and the function that made it, if any."""

    def __init__(self, envs: Vector, function: Callable[[], Vector] | None, seed: int) -> None:
        prepare_workers(envs, seed)
        super().__init__(name_of(envs), probe(envs, seed))
        self.copies = envs.num_envs
        self._function = function
        self._use(envs)

    def check_setting(self, key: str) -> None:
        super().check_setting(key)
        if key == TIME_LIMIT:
            raise ValueError(
                f"a vector environment ends its own episodes, so `{key}` cannot shorten or lengthen them"
            )

    def _use(self, envs: Vector) -> None:
        self._envs = envs
        # The first copy's stands for the vector's own wrappers too.
        copies = local_copies(envs)
        self._states = [self._wrapper_state(*copies[:1], envs), *map(self._wrapper_state, copies[1:])]
        self._is_new = True

    def _make(self, request: Request) -> Adapter:
        try:
            prepare_workers(self._envs, request.seed)
        except WorkersLostError:
            if not self._function:
                raise
            self._use(self._function())
            prepare_workers(self._envs, request.seed)
        adapter = Together(request, self._envs, self._states, adopts=self._is_new)
        self._is_new = False
        return adapter

    def _held_by_user(self) -> list[Env | Vector]:
        return [self._envs, *local_copies(self._envs)]


class Atari(Source):
    def __init__(self, name: str, recipe: Recipe) -> None:
        with closing(recipe.make(1)) as first:
            super().__init__(name, replace(probe(first, 0), time_limit=recipe.time_limit))
        self._recipe = recipe

    def _make(self, request: Request) -> Adapter:
        return Games(request, self._recipe)


@contextmanager
def given(env: Any, seed: object = 0) -> Iterator[Source]:
    """An environment, a vector environment, or a function that makes either.

    If the run cannot be set up inside this block, whatever the function has made is closed.
    """
    # Rust has yet to check the seed.
    number = zlib.crc32(str(seed).encode()) % 2**30
    function = env if callable(env) and not isinstance(env, (gymnasium.Env, VectorEnv)) else None
    with ExitStack() as on_failure:
        with GlobalGenerators(number):
            made = function() if function else env
            if isinstance(made, VectorEnv):
                if function:
                    on_failure.callback(close_vector, made)
                source: Source = OneVector(made, function, number)
            elif not isinstance(made, gymnasium.Env):
                raise TypeError(
                    "env must be an id, a gymnasium.Env, a function that makes one, "
                    f"or a gymnasium.vector.VectorEnv, not a {type(made).__name__}"
                )
            elif function:
                with closing(made):
                    source = FromFunction(name_of(made), probe(made, number), function, made)
            else:
                source = OneObject(made, number)
        yield source
        on_failure.pop_all()


def registered(settings: str) -> Source:
    """The environment that a run's `env` settings name, given as JSON."""
    arguments = json.loads(settings)
    name = arguments.pop("id")
    limit = arguments.pop("max_episode_steps")
    if name.endswith(OWN):
        raise ValueError(f"no id makes `{name}`, so only Python can run it, with `TRPO.load(path, env=...)`")
    try:
        with GlobalGenerators(0, takes_turns=True):
            source = _from_id(name, limit, arguments)
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise ValueError(f"cannot make `{name}`: {error}") from error
    source.is_shared = True
    return source


def _from_id(name: str, limit: int | None, arguments: dict[str, Any]) -> Source:
    spec = _registration(name)
    if spec and needs_preprocessing(spec, arguments):
        return Atari(name, Recipe(spec, arguments, limit))
    make = partial(gymnasium.make, name, max_episode_steps=limit, **arguments)
    with closing(make()) as first:
        profile = probe(first, 0)
    # A stored run may have either of these without the user's having set it.
    if limit not in (None, profile.time_limit, DEFAULT_TIME_LIMIT, spec and spec.max_episode_steps):
        raise ValueError(
            f"`{TIME_LIMIT}` is {limit}, but {name} has a time limit of {profile.time_limit} steps within it"
        )
    return FromFunction(name, replace(profile, time_limit=limit or profile.time_limit), make, first)


def _registration(name: str) -> EnvSpec | None:
    """What `gymnasium.make` would find. If there is nothing, that says why."""
    module, _, name = name.rpartition(":")
    if module:
        import_module(module)
    namespace, task, version = parse_env_id(name)
    if namespace == "ALE":
        import_module("ale_py")
    elif name not in gymnasium.registry:
        # Importing it registers the older ids too, such as PongNoFrameskip-v4.
        with suppress(ImportError):
            import_module("ale_py")
    if version is None:
        version = find_highest_version(namespace, task)
    return gymnasium.registry.get(get_env_id(namespace, task, version))
