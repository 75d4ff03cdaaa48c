"""The model that users train. Whatever needs NumPy or Gymnasium is imported when it is first used."""

from __future__ import annotations

import json
import os
import random
import shutil
import tempfile
import tomllib
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from trpo import _core
from trpo._mujoco import locate_mujoco
from trpo._settings import entries

if TYPE_CHECKING:
    from trpo._layers import Env, Vector
    from trpo._predictor import Predictor
    from trpo._sources import Source

    AnyEnv: TypeAlias = str | Env | Vector | Callable[[], Env | Vector]

Path = str | os.PathLike[str]

# How long training runs before the progress bar and Ctrl-C have their turn.
STRETCH_SECONDS = 0.1


class TRPO:
    """A policy and its training run.

    Args:
        env: An id, a `gymnasium.Env`, a function that makes one, or a `gymnasium.vector.VectorEnv`.
        seed: Decides the initial weights and every random draw. With None, one is drawn.
        settings: Any of those that `trpo settings` lists, such as `{"update.kl_limit": 0.02}`.
        preset: Whether to use the environment's preset, if it has one.
        out: A folder to keep the run in as it trains. By default it is kept in a temporary one.
    """

    _removal: weakref.finalize[..., TRPO] | None = None
    _source: Source | None = None

    def __init__(
        self,
        env: AnyEnv,
        seed: int | None = 0,
        settings: Mapping[str, Any] | None = None,
        *,
        preset: bool = True,
        out: Path | None = None,
    ) -> None:
        if isinstance(env, str) and env.endswith("Policy"):
            raise TypeError(f"leave out {env!r}: the network follows from the environment, as in TRPO(env)")
        seed = random.SystemRandom().getrandbits(31) if seed is None else seed
        settings = {"seed": seed, **(settings or {})}
        given = list(entries(settings))
        with _source(env, settings["seed"]) as source:
            if source:
                for key, _, _ in given:
                    source.check_setting(key)
                # Or the limit of the policy in `policy.from` would replace the environment's own.
                given.insert(0, ("env.max_episode_steps", "unset", True))
            given.append(("env.id", source.name if source else str(env), True))
            self._folder = self._choose_folder(out)
            self._run: _core.Run | None = _core.Run.start(source, given, preset, self._folder)
        self._source = source
        self._seeds = random.Random(self.settings["seed"])
        self._use(self._run.policy())

    @classmethod
    def load(cls, path: Path, env: AnyEnv | None = None, *, out: Path | None = None) -> Self:
        """Opens a copy of a run folder, or a policy file.

        `env` is needed only to go on learning, and then only if no id makes it. A policy file holds no
        run, so with `env` it is the start of a new one. With `out`, which may be `path` itself, the run is
        kept there as it goes on.
        """
        policy = _core.Policy.load(path)
        if env is not None and not _core.holds_run(path):
            return cls(env, settings={"policy.from": path}, out=out)
        model = cls.__new__(cls)
        model._folder = model._choose_folder(out)
        model._run, model._seeds = None, random.Random(0)
        model._use(policy)
        if _core.holds_run(path):
            _core.copy_run(path, model._folder)
        if env is not None:
            model._resume(env)
        return model

    def learn(
        self,
        total_timesteps: float | None = None,
        callback: Callable[[dict[str, Any]], bool | None] | None = None,
        progress_bar: bool = True,
    ) -> Self:
        """Trains for this many more steps, rounded up to whole iterations, or else up to the `steps` setting.

        `callback` is given each iteration's metrics, as in `metrics.jsonl`, and stops the training by
        returning False. It may call `predict` and `save`.
        """
        from tqdm.auto import tqdm

        if total_timesteps is not None and not 1 <= total_timesteps < 2**62:
            raise ValueError(f"total_timesteps must be from 1 to 2**62, not {total_timesteps}")
        if callback is not None and not callable(callback):
            raise TypeError("callback must be a function of an iteration's metrics")
        run = self._run or self._resume(None)
        run.reclaim_environments()
        start, total = run.steps()
        if total_timesteps is not None:
            total = start + int(total_timesteps)
            run.set_total_steps(total)
        try:
            # With None, the bar hides where nobody watches.
            with tqdm(
                total=max(total - start, 0),
                unit="step",
                unit_scale=True,
                disable=None if progress_bar else True,
            ) as bar:
                while line := run.advance(0 if callback else STRETCH_SECONDS):
                    metrics = json.loads(line)
                    self._use(run.policy())
                    if metrics["return"] is not None:
                        bar.set_postfix_str(f"return {metrics['return']:.1f}", refresh=False)
                    bar.update(min(metrics["steps"], total) - start - bar.n)
                    if callback:
                        with self._source.lent(run.reclaim_environments) if self._source else nullcontext():
                            if (reply := callback(metrics)) is not None and not reply:
                                break
        finally:
            self._use(run.policy())
            run.finish()
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for an observation, or the actions for a batch of them, and the next state.

        The state is None unless the policy remembers something. Pass it to the next call, with
        `episode_start` true wherever a new episode has begun.
        """
        predictor = self._predictors.get(deterministic) or self._new_predictor(deterministic)
        return predictor.predict(observation, state, episode_start, action_masks)

    def save(self, path: Path) -> None:
        """Writes the run folder, as the command line does. It replaces only an earlier state of this run."""
        folder = self._saved_folder()
        try:
            _core.copy_run(folder, path)
        except (ValueError, OSError) as error:
            # The error may end the script, which must not take the only copy with it.
            if self._removal:
                self._removal.detach()
            raise type(error)(f"{error}. This run is kept in {folder}") from None

    def export_onnx(self, path: Path) -> None:
        """Writes the policy as an ONNX model, from raw observations to the most likely actions."""
        self._policy.export_onnx(path)

    def report(self, path: Path) -> list[str]:
        """Draws the run as an HTML page, and returns what looks wrong in it."""
        return report(self._saved_folder(), out=path)

    @property
    def num_timesteps(self) -> int:
        """The environment steps taken so far."""
        if self._run:
            return self._run.steps()[0]
        with open(os.path.join(self._saved_folder(), "metrics.jsonl"), "rb") as lines:
            return max((int(json.loads(line)["steps"]) for line in lines if line.endswith(b"\n")), default=0)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that the run uses, by section."""
        with open(os.path.join(self._require_run(), "config.toml"), "rb") as config:
            return {key: value for key, value in tomllib.load(config).items() if key != "format_version"}

    def __reduce__(self) -> str:
        raise TypeError("a model cannot be pickled or copied; use `save` and `TRPO.load`")

    def _use(self, policy: _core.Policy) -> None:
        self._policy = policy
        self._predictors: dict[bool, Predictor] = {}

    def _new_predictor(self, deterministic: bool) -> Predictor:
        from trpo._predictor import Predictor

        predictor = Predictor(self._policy, bool(deterministic), self._seeds.getrandbits(64))
        return self._predictors.setdefault(deterministic, predictor)

    def _resume(self, env: AnyEnv | None) -> _core.Run:
        with _source(env, 0) as source:
            self._run = _core.Run.resume(source, env if isinstance(env, str) else None, self._require_run())
        self._source = source
        if not self._run.is_exact:
            warnings.warn(
                "the environment's state could not be saved, so it starts new episodes", stacklevel=3
            )
        return self._run

    def _choose_folder(self, out: Path | None) -> str:
        if out is not None:
            return os.path.abspath(out)
        folder = tempfile.mkdtemp(prefix="trpo-")
        self._removal = weakref.finalize(self, _remove, folder, os.getpid())
        return folder

    def _require_run(self) -> str:
        if not _core.holds_run(self._folder):
            raise ValueError("a policy file holds no run; to start one from it, use TRPO.load(path, env=...)")
        return self._folder

    def _saved_folder(self) -> str:
        if self._run:
            self._run.finish()
        return self._require_run()


def report(*folders: Path, out: Path = "report.html") -> list[str]:
    """Draws run folders as one HTML page, and returns what looks wrong in them."""
    return _core.write_report(folders, out)


def _source(env: AnyEnv | None, seed: object) -> AbstractContextManager[Source | None]:
    """None for an id, which Rust looks up."""
    locate_mujoco()
    if env is None or isinstance(env, str):
        return nullcontext()
    from trpo._sources import given

    return given(env, seed)


def _remove(folder: str, owner: int) -> None:
    # A forked worker, as of a vector environment, inherits the model but not its folder.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
