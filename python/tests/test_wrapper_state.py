"""Wrappers that learn as the environment runs."""

import json
import threading
from collections import deque
from functools import partial

import gymnasium
import numpy as np
import pytest
from environments import Counting, Offset
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TransformReward
from gymnasium.wrappers.utils import RunningMeanStd
from runs import QUICK, command, episodes, history, tiny

import trpo

pytestmark = pytest.mark.filterwarnings("ignore:.*new episodes")
RAW = {"rollout.normalize": False}


class Centering(gymnasium.ObservationWrapper):
    """Takes away the mean of what it has seen."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = Box(-np.inf, np.inf, (1,))
        self.lock = threading.Lock()

    def observation(self, observation):
        return np.float32((observation - self.mean_with(observation)) / 40)


class ByNumbers(Centering):
    total = count = 0

    def mean_with(self, observation):
        self.total = self.total + observation
        self.count += 1
        return self.total / self.count


class ByWindow(Centering):
    def __init__(self, env):
        super().__init__(env)
        self.window = deque(maxlen=100)

    def mean_with(self, observation):
        self.window.append(observation)
        return np.mean(self.window)


class ByObject(Centering):
    def __init__(self, env, moments=None):
        super().__init__(env)
        self.moments = moments

    def mean_with(self, observation):
        self.moments = self.moments or RunningMeanStd()
        self.moments.update(observation)
        return self.moments.mean


@pytest.mark.parametrize("wrap", [NormalizeObservation, ByNumbers, ByWindow, ByObject])
def test_evaluation_sees_what_training_has_learned(wrap):
    model = tiny(lambda: wrap(Offset()), QUICK | {"eval.every": 2560, "eval.episodes": 20})
    assert history(model, 2560)[-1]["eval_return"] == 100


def test_evaluation_changes_no_statistics_that_copies_share():
    def count(every):
        moments = RunningMeanStd()
        tiny(lambda: ByObject(Offset(), moments), {"eval.every": every}).learn(512)
        return moments.count

    assert count(1) == count(0) > 512


def test_the_command_scores_with_what_was_learned():
    options = [f"--set={key}={value}" for key, value in QUICK.items()]
    trained = command("train", "environments:Normalized-v0", "--steps=8k", "--out=run", "--json", *options)
    assert json.loads(trained.stdout)["eval_return"] == 100
    assert json.loads(command("eval", "run/policy.safetensors", "--json").stdout)["mean_return"] == 100


def recording(made, make):
    def function():
        made.append(make())
        return made[-1]

    return function


@pytest.mark.parametrize("stored", ["run", "run/policy.safetensors"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: NormalizeObservation(Offset()),
        lambda: gymnasium.wrappers.vector.NormalizeObservation(SyncVectorEnv([Offset] * 2)),
    ],
    ids=["single", "vector"],
)
def test_a_loaded_run_goes_on_from_what_was_learned(stored, make):
    made = []
    tiny(make, RAW).learn(512).save("run")
    trpo.TRPO.load(stored, env=recording(made, make))
    assert made[-1].obs_rms.count > 128


def test_each_copy_of_a_loaded_vector_goes_on_from_what_was_learned():
    made = []
    make = partial(SyncVectorEnv, [recording(made, lambda: NormalizeObservation(Offset()))] * 2)
    tiny(make, RAW).learn(512).save("run")
    trpo.TRPO.load("run", env=make)
    assert [env.obs_rms.count > 256 for env in made] == [True] * 4


def test_a_loaded_run_takes_a_wrappers_new_arguments():
    class Scaled(gymnasium.RewardWrapper):
        def __init__(self, factor):
            super().__init__(Counting())
            self.factor = factor

        def reward(self, reward):
            return self.factor * reward

    tiny(partial(Scaled, 2)).learn(1).save("run")
    trpo.TRPO.load("run", env=partial(Scaled, 3), out="run").learn(1)
    total, length = episodes("run")[-1]
    assert total == 3 * length


def test_what_was_learned_outlives_a_failure_that_spoils_it():
    made = []
    model = tiny(recording(made, lambda: NormalizeObservation(Counting())), RAW).learn(1024)
    before = made[-1].obs_rms.count
    made[-1].env.faults[made[-1].env.steps + 5] = lambda: (np.float32([np.nan]), 0, False, False, {})
    with pytest.raises(RuntimeError, match="NaN"):
        model.learn(1)
    model.learn(1)
    assert len(made) == 17
    assert made[-1].obs_rms.count > before + 32
    assert np.isfinite(made[-1].obs_rms.mean).all()


def normalizing_rewards():
    return TransformReward(NormalizeReward(Counting(pay=50.0)), lambda reward: min(reward, 10))


@pytest.mark.parametrize(
    "env",
    [
        normalizing_rewards,
        normalizing_rewards(),
        SyncVectorEnv([normalizing_rewards] * 2),
        gymnasium.wrappers.vector.NormalizeReward(SyncVectorEnv([partial(Counting, 50.0)] * 2)),
    ],
    ids=["function", "object", "vector", "vector's wrapper"],
)
def test_returns_are_those_before_normalising(env):
    tiny(env, out="run").learn(100)
    assert {total / length for total, length in episodes("run")} == {50}


def test_normalised_rewards_are_learned_from_but_not_scored():
    def last(make):
        return history(tiny(make, RAW | {"eval.every": 1}), 512)[-1]

    normalized = last(normalizing_rewards)
    plain = last(partial(Counting, 50.0))
    assert normalized["explained_variance"] != plain["explained_variance"]
    assert normalized["eval_return"] == plain["eval_return"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: NormalizeObservation(Offset()),
        lambda: gymnasium.wrappers.vector.NormalizeObservation(SyncVectorEnv([Offset] * 2)),
    ],
    ids=["single", "vector"],
)
def test_an_object_that_is_given_to_load_takes_the_statistics(make):
    tiny(make(), RAW).learn(512).save("run")
    trpo.TRPO.load("run", env=(env := make()))
    assert env.obs_rms.count > 512


class Reading(gymnasium.Wrapper):
    """Has its own place in a data set, logs to the user's list, and opens a file when it first steps."""

    def __init__(self, row, log):
        super().__init__(Counting())
        self.row, self.log, self.descriptor = row, log, None

    def step(self, action):
        assert self.descriptor in (None, id(self))
        self.row, self.descriptor = self.row + 1, id(self)
        self.log.append(0)
        return self.env.step(action)


def test_loading_leaves_each_copy_its_own_state_and_evaluation_its_own_handles():
    made, log = [], []
    make = recording(made, lambda: Reading(10_000 * len(made), log))
    tiny(make, RAW | {"eval.every": 1}).learn(256).save("run")
    log.append(1)
    made.clear()
    before = list(log)
    model = trpo.TRPO.load("run", env=make)
    assert [env.row for env in made[:9]] == [10_000 * index for index in range(9)]
    assert log == before
    model.learn(1)


def test_the_users_own_wrapper_outside_the_normaliser_counts():
    class Fee(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward - 5

    tiny(lambda: Fee(Fee(normalizing_rewards())), out="run").learn(100)
    assert all(total == pytest.approx(40 * length) for total, length in episodes("run"))
