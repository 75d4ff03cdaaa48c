"""Slips and habits that must cost nothing, or get a clear error."""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from environments import Counting
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import SyncVectorEnv
from runs import episodes, history, metrics, tiny

import trpo


class Showing(gymnasium.Env):
    """Never ends, and counts the steps of all its copies."""

    action_space, steps = Discrete(3), 0

    def __init__(self, space=None, first_info=None, info=None):
        self.observation_space = space or Box(-1, 1, (1,))
        self.first_info, self.info = first_info or {}, info or {}

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), self.first_info

    def step(self, action):
        Showing.steps += 1
        return self.observation_space.sample(), float(action), False, False, self.info


def test_a_refused_save_keeps_the_run(tmp_path):
    tiny("CartPole-v1").learn(1).save(tmp_path)
    with pytest.raises(ValueError, match="This run is kept in") as refusal:
        tiny("CartPole-v1").learn(1).save(tmp_path)
    kept = str(refusal.value).rsplit(" kept in ", 1)[1]
    del refusal
    assert trpo.TRPO.load(kept).num_timesteps == 256
    shutil.rmtree(kept)


def test_learning_again_after_using_the_environment_starts_a_new_episode(tmp_path):
    env = gymnasium.make("CartPole-v1")
    model = tiny(env, out=tmp_path)
    for _ in range(5):
        model.learn(1)
        env.reset()
        while not env.step(0)[2]:
            pass
    assert all(total == length for total, length in episodes(tmp_path))


def test_nothing_is_evaluated_unless_asked():
    Showing.steps = 0
    assert tiny(Showing, {"rollout.normalize": False}).learn(1).num_timesteps == Showing.steps


def test_an_iteration_is_kept_if_its_evaluation_fails(tmp_path):
    made = []

    def make():
        made.append(Counting())
        if len(made) > 9:
            raise LookupError("no more")
        return made[-1]

    model = tiny(make, {"eval.every": 1}, out=tmp_path)
    with pytest.raises(LookupError):
        model.learn(1)
    assert model.num_timesteps == metrics(tmp_path)[-1]["steps"] == 256


def test_a_batch_of_idle_steps_is_taken_again():
    lines = history(tiny(SyncVectorEnv([Counting]), {"rollout.steps": 1}), 30)
    assert [line["steps"] for line in lines] == list(range(1, 31))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Discrete(3, start=5), Discrete(3, start=-1)),
        (Dict([("a", Box(0, 1)), ("b", Box(0, 1))]), Dict([("b", Box(0, 1)), ("a", Box(0, 1))])),
    ],
)
def test_a_run_refuses_a_space_that_means_something_else(tmp_path, before, after):
    tiny(Showing(before)).save(tmp_path)
    with pytest.raises(ValueError, match="the policy sees"):
        trpo.TRPO.load(tmp_path, env=Showing(after))


def test_a_run_goes_on_in_place(tmp_path):
    tiny("CartPole-v1").learn(1).save(tmp_path)
    trpo.TRPO.load(tmp_path, out=tmp_path).learn(1)
    assert len(metrics(tmp_path)) == 2


def test_masks_that_would_be_misread_are_errors():
    with pytest.raises(ValueError, match="its `reset` must give that too"):
        tiny(Showing(info={"action_mask": [1, 0, 0]})).learn(1)
    indices = {"action_mask": [0, 1, 2]}
    with pytest.raises(RuntimeError, match="0 or 1 for each option"):
        tiny(Showing(first_info=indices, info=indices)).learn(1)


def test_gyms_old_conventions_are_named():
    env = Showing()
    env.step = lambda _: (np.zeros(1), 0.0, False, {})
    with pytest.raises(ValueError, match="`step` must return"):
        tiny(env).learn(1)
    env.reset = lambda **_: np.zeros(2)
    with pytest.raises(ValueError, match="`reset` must return"):
        tiny(env)


def test_pickling_points_to_save():
    with pytest.raises(TypeError, match="use `save`"):
        pickle.dumps(tiny("CartPole-v1"))


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_never_hangs():
    def pixels():
        return tiny(Showing(Box(0, 255, (4, 40, 40), np.uint8))).learn(1)

    def child():
        pixels()
        with pytest.raises(RuntimeError, match="fork"):
            inherited.learn(1)

    inherited = pixels()
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_any_command(tmp_path):
    (tmp_path / "endless.py").write_text(
        "import gymnasium\n"
        "def make():\n"
        "    print('made', flush=True)\n"
        "    return gymnasium.make('CartPole-v1')\n"
        "gymnasium.register('Endless-v0', make)\n"
    )
    command = [sys.executable, "-m", "trpo", "check", "endless:Endless-v0", "--set", "critic.epochs=1M"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
