"""The model that users train. Whatever needs NumPy or Gymnasium is imported when it is first used."""

from __future__ import annotations

import json
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from trpo import _core
from trpo._mujoco import locate_mujoco
from trpo._process import exit_on_sigterm, fill_standard_streams, say
from trpo._settings import entries, shown
from trpo._temporary import TemporaryFolder

if TYPE_CHECKING:
    from trpo._layers import Env, Vector
    from trpo._predictor import Predictor
    from trpo._sources import Source

    AnyEnv: TypeAlias = str | Env | Vector | Callable[[], Env | Vector]

Path = str | os.PathLike[str]
Callback = Callable[[dict[str, Any]], bool | None]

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

    # The run once it can train, and before that a loaded one. A policy file gives neither.
    _run: _core.Run | None = None
    _record: _core.Record | None = None
    _source: Source | None = None
    _config: str | None = None
    _out: str | None = None
    _temporary: TemporaryFolder | None = None
    # The titles of the report's findings that `learn` has shown.
    _shown: frozenset[str] = frozenset()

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
        is_drawn = seed is None and "seed" not in (settings or {})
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
            self._out = None if out is None else os.path.abspath(out)
            run = _core.Run.start(source, given, preset, is_drawn, self._folder())
        self._adopt(run, source)
        self._seeds = random.Random(self.settings["seed"])
        self._use(run.policy())

    @classmethod
    def load(cls, path: Path, env: AnyEnv | None = None, *, out: Path | None = None) -> Self:
        """Opens a copy of a run folder, or a policy file.

        `env` is needed only to go on learning, and then only if no id makes it. A policy file holds no
        run, so with `env` it is the start of a new one. With `out`, which may be `path` itself, the run is
        kept there as it goes on.
        """
        record = _read_run(path)
        policy = record.policy() if record else _core.Policy.load(path)
        if env is not None and not record:
            return cls(env, settings={"policy.from": path}, out=out)
        model = cls.__new__(cls)
        model._record = record
        model._out = None if out is None else os.path.abspath(out)
        model._seeds = random.Random(record.chosen_seed() if record else None)
        model._use(policy)
        for loss in record.losses() if record else ():
            warnings.warn(loss, stacklevel=2)
        if env is not None:
            model._resume(env)
        elif out is not None and os.path.realpath(out) != os.path.realpath(path):
            model.save(out)
        return model

    def learn(
        self,
        total_timesteps: float | None = None,
        callback: Callback | None = None,
        progress_bar: bool = True,
    ) -> Self:
        """Trains for this many more steps, rounded up to whole iterations, or else up to the `steps` setting.

        `callback` is given each iteration's metrics, as in `metrics.jsonl`, and stops the training by
        returning False. It may call `predict` and `save`.
        """
        if total_timesteps is not None and not 1 <= total_timesteps < 2**62:
            raise ValueError(f"total_timesteps must be from 1 to 2**62, not {total_timesteps}")
        if callback is not None and not callable(callback):
            raise TypeError("callback must be a function of an iteration's metrics")
        run = self._run or self._resume(None)
        run.reclaim_environments()
        if total_timesteps is not None:
            run.set_total_steps(run.steps()[0] + int(total_timesteps))
            self._config = run.config()
        with self._noting_failure(), exit_on_sigterm():
            run.restore_folder()
            try:
                self._train(run, callback, progress_bar)
            finally:
                self._use(run.policy())
                findings = run.finish()
                self._follow(run)
        self._show(findings)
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
        stored = self._stored()
        try:
            with self._noting_failure():
                stored.save(path)
        except (ValueError, OSError) as error:
            # The error may end the script, and the user must know where to look then.
            if self._temporary:
                self._temporary.has_unsaved_work = True
            if self._run and _core.holds_run(folder := self._run.folder()):
                raise type(error)(f"{error}. This run is kept in {folder}") from None
            raise
        if self._temporary:
            self._temporary.has_unsaved_work = False

    def export_onnx(self, path: Path) -> None:
        """Writes the policy as an ONNX model, from raw observations to the most likely actions."""
        self._policy.export_onnx(path)

    def report(self, path: Path) -> list[str]:
        """Draws the run as an HTML page, and returns what looks wrong in it."""
        return self._stored().write_report(path)

    @property
    def num_timesteps(self) -> int:
        """The environment steps taken so far."""
        return self._stored().steps()[0]

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that the run uses, by section. They cannot be changed."""
        # The run is busy during an iteration, and an environment or another thread may ask then.
        return shown(self._config or self._stored().config())

    def __setattr__(self, name: str, value: Any) -> None:
        # A subclass has attributes of its own, and a method may be replaced.
        is_read = (
            name.startswith("_") or hasattr(type(self), name) or type(self) is not TRPO and name != "env"
        )
        if not is_read:
            raise AttributeError(
                f"setting `{name}` would have no effect; give settings to TRPO(env, settings=...), and "
                "another environment to TRPO.load(path, env=...)"
            )
        super().__setattr__(name, value)

    def __reduce__(self) -> str:
        raise TypeError("a model cannot be pickled or copied; use `save` and `TRPO.load`")

    def _train(self, run: _core.Run, callback: Callback | None, progress_bar: bool) -> None:
        from tqdm.auto import tqdm

        start, total = run.steps()
        # With None, the bar hides where nobody watches.
        hidden = None if progress_bar and sys.stderr else True
        with tqdm(total=max(total - start, 0), unit="step", unit_scale=True, disable=hidden) as bar:
            while True:
                if self._temporary and run.steps()[0] < total:
                    self._temporary.has_unsaved_work = True
                if not (line := run.advance(0 if callback else STRETCH_SECONDS)):
                    break
                metrics = json.loads(line)
                self._use(run.policy())
                self._follow(run)
                if metrics["return"] is not None:
                    bar.set_postfix_str(f"return {metrics['return']:.1f}", refresh=False)
                bar.update(min(metrics["steps"], total) - start - bar.n)
                if callback and not self._ask(callback, run, metrics):
                    break

    def _ask(self, callback: Callback, run: _core.Run, metrics: dict[str, Any]) -> bool:
        """Whether to go on. If the callback plays on the training environment, new episodes follow."""
        with self._source.lent(run.reclaim_environments) if self._source else nullcontext():
            reply = callback(metrics)
        return reply is None or bool(reply)

    def _follow(self, run: _core.Run) -> None:
        """Says so when the run's folder is no longer the one that the user named."""
        folder = os.fspath(run.folder())
        if self._out not in (None, folder):
            say(f"trpo: {self._out} was moved, deleted or taken over. The whole run is now in {folder}")
            self._out = folder

    def _show(self, findings: list[str]) -> None:
        """Each kind of finding once, since `learn` may be called in a loop."""
        by_title = {finding.partition(". ")[0]: finding for finding in findings}
        for title, finding in by_title.items():
            if title not in self._shown:
                say(f"trpo: {finding}")
        self._shown = self._shown.union(by_title)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            if self._temporary:
                self._temporary.has_failed = has_failed

    def _use(self, policy: _core.Policy) -> None:
        self._policy = policy
        self._predictors: dict[bool, Predictor] = {}

    def _new_predictor(self, deterministic: bool) -> Predictor:
        from trpo._predictor import Predictor

        predictor = Predictor(self._policy, bool(deterministic), self._seeds.getrandbits(64))
        return self._predictors.setdefault(deterministic, predictor)

    def _resume(self, env: AnyEnv | None) -> _core.Run:
        stored, folder = self._stored(), self._folder()
        with _source(env, 0) as source:
            stored.save(folder)
            run = _core.Run.resume(source, env if isinstance(env, str) else None, folder)
        self._adopt(run, source)
        if not run.is_exact:
            warnings.warn(
                "the environment's state could not be saved, so it starts new episodes", stacklevel=3
            )
        return run

    def _folder(self) -> str:
        """Where the run is to be kept as it trains."""
        if self._out is not None:
            return self._out
        self._temporary = self._temporary or TemporaryFolder(self)
        return self._temporary.path

    def _adopt(self, run: _core.Run, source: Source | None) -> None:
        self._run = run
        self._record = None
        self._source = source
        self._config = run.config()
        if self._temporary:
            self._temporary.run = run

    def _stored(self) -> _core.Run | _core.Record:
        if stored := self._run or self._record:
            return stored
        raise ValueError("a policy file holds no run; to start one from it, use TRPO.load(path, env=...)")


def report(*folders: Path, out: Path = "report.html") -> list[str]:
    """Draws run folders as one HTML page, and returns what looks wrong in them."""
    return _core.write_report(folders, out)


def _read_run(path: Path) -> _core.Record | None:
    """None for a policy file, and for a folder that has only a policy and settings that are not whole."""
    if not _core.holds_run(path):
        return None
    try:
        return _core.Record.read(path)
    except OSError:
        if os.path.exists(os.path.join(path, "checkpoint.bin")):
            raise
        return None


def _source(env: AnyEnv | None, seed: object) -> AbstractContextManager[Source | None]:
    """None for an id, which Rust looks up."""
    fill_standard_streams()
    locate_mujoco()
    if env is None or isinstance(env, str):
        return nullcontext()
    from trpo._sources import given

    return given(env, seed)
