"""Environments that draw from the global generators."""

import pickle
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from environments import Counting, Endless, Global
from gymnasium.spaces import Box
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import NormalizeObservation
from runs import TINY_OPTIONS, command, episodes, history, tiny


def made_before():
    env = Global()
    env.made = 0
    return env


ROUTES = {
    "id": lambda: "Global-v0",
    "function": lambda: Global,
    "object": made_before,
    "vector": lambda: SyncVectorEnv([made_before] * 2),
    "function of a vector": lambda: lambda: SyncVectorEnv([Global] * 2),
    "workers": lambda: AsyncVectorEnv([made_before] * 2),
}


def returns(env, seed, **settings):
    return [line["return"] for line in history(tiny(env, settings, seed=seed), 300)]


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_the_seed_decides_the_run(route):
    assert returns(route(), 1) == returns(route(), 1) != returns(route(), 2)


@pytest.mark.parametrize("route", ["function", "workers"])
def test_copies_draw_different_numbers(route):
    tiny(ROUTES[route](), out="run").learn(1)
    assert len(set(episodes("run"))) == len(episodes("run")) > 2


def test_evaluations_repeat_and_leave_training_alone():
    lines = history(tiny(Global, {"eval.every": 1}, seed=1), 300)
    assert [line["return"] for line in lines] == returns(Global, 1)
    assert lines[0]["eval_return"] == lines[1]["eval_return"]


def test_the_users_numbers_and_the_runs_stay_apart():
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state()))

    before = states()
    undisturbed = returns(Global, 0)
    assert states() == before
    found = []
    tiny(Global).learn(300, callback=lambda line: found.append(line["return"]) or Global().reset())
    assert found == undisturbed


def test_pytorchs_generator_is_seeded_too(monkeypatch):
    class Drawing(Endless):
        def step(self, action):
            return 0, rng.random(), True, False, {}

    rng = random.Random()
    generator = SimpleNamespace(manual_seed=rng.seed, get_state=rng.getstate, set_state=rng.setstate)
    torch = SimpleNamespace(default_generator=generator, cuda=SimpleNamespace(default_generators=()))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert returns(Drawing, 1) == returns(Drawing, 1) != returns(Drawing, 2)


def test_the_action_space_is_seeded():
    class Slipping(Endless):
        def __init__(self):
            self.action_space = Box(0, 1, ())

        def step(self, action):
            return 0, self.action_space.sample(), True, False, {}

    assert returns(Slipping, 1) == returns(Slipping, 1) != returns(Slipping, 2)


def test_a_wrapper_learns_the_same_from_the_first_look():
    def statistics():
        env = NormalizeObservation(gymnasium.make("Pendulum-v1"))
        tiny(env)
        return env.obs_rms.mean.tolist()

    assert statistics() == statistics()


def test_the_command_repeats_training_evaluating_and_comparing():
    options = ["environments:Global-v0", "--steps=1024", *TINY_OPTIONS[:-1]]
    command("train", *options, "--seed=1", "--out=run")
    command("compare", *options, "--seeds=2", "--set=threads=2", "--out=runs")
    assert episodes("run") in [episodes(path.parent) for path in Path("runs").rglob("episodes.csv")]
    assert command("eval", "run", "--json").stdout == command("eval", "run", "--json").stdout


def test_a_built_in_task_touches_neither_numpy_nor_the_globals():
    program = (
        "import random, sys, trpo\n"
        "before = random.getstate()\n"
        "trpo.TRPO('CartPole-v1').learn(1, callback=lambda _: None)\n"
        "assert random.getstate() == before and 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_runs_on_two_threads_neither_wait_for_each_other_nor_replace_the_users_stream():
    meeting = threading.Barrier(2, timeout=30)

    class Meeting(Counting):
        def step(self, action):
            meeting.wait()
            return super().step(np.random.randint(2))

    np.random.seed(1)
    models = [tiny(Meeting(), {"rollout.normalize": False}, seed=seed) for seed in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert [model.num_timesteps for model in pool.map(lambda model: model.learn(1), models)] == [32] * 2
    # The run that came second has drawn from the user's stream, which is still the one in place.
    assert np.random.randint(2**20) in np.random.RandomState(1).randint(2**20, size=100)
