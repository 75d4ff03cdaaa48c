"""What the defaults make of awkward environments, and the policy that a model delivers."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from runs import tiny

import trpo


class Quiz(gymnasium.Env):
    """One step: shows x, and pays for an action near `slope` times x."""

    observation_space = Box(-np.inf, np.inf, (1,), np.float64)
    action_space = Box(-1, 1, (1,))

    def __init__(self, centre=0.0, spread=1.0):
        self.centre, self.spread = centre, spread
        self.slope, self.fee = 0.5, 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        return self.show(), {}

    def show(self):
        return np.array([self.centre + self.spread * self.x])

    def step(self, action):
        return self.show(), -abs(float(action[0]) - self.slope * self.x) - self.fee, True, False, {}


def action_at_one(model):
    return model.predict(np.array([1.0]), deterministic=True)[0][0]


@pytest.mark.parametrize("together", [False, True])
def test_an_observation_that_32_bits_cannot_resolve_is_refused(together):
    def make():
        return Quiz(1.7e9, 30)

    env = gymnasium.vector.SyncVectorEnv([make] * 4) if together else make
    with pytest.raises((ValueError, RuntimeError), match=r"observation\[0\] varies by .* 32 bits"):
        tiny(env).learn(5000)


@pytest.mark.parametrize(("centre", "spread"), [(1.7e9, 0), (1.7e9, 1e-6), (1.7e9, 1e4), (1, 1e-8)])
def test_other_observations_of_64_bits_are_taken(centre, spread):
    assert tiny(lambda: Quiz(centre, spread)).learn(2500).num_timesteps >= 2500


def test_a_thousand_copies_each_take_steps_enough():
    envs = gymnasium.make_vec("CartPole-v1", 1024, vectorization_mode="vector_entry_point")
    assert trpo.TRPO(envs).settings["rollout"]["steps"] == 32


def test_the_defaults_follow_an_environments_spaces():
    class Arm(Quiz):
        action_space = Box(-1, 1, (9,))

    small, large = (trpo.TRPO(env).settings for env in (Quiz, Arm))
    assert large["policy"]["initial_std"] < small["policy"]["initial_std"]
    assert trpo.TRPO(Arm, settings={"policy.initial_std": 0.9}).settings["policy"]["initial_std"] == 0.9


def turn_sour(env):
    """From 8,000 steps on, the right action is the opposite one, and every action pays less."""

    def callback(metrics):
        if metrics["steps"] >= 8000:
            env.slope, env.fee = -0.5, 1.0

    return callback


def test_training_episodes_choose_an_earlier_policy(capfd):
    env = Quiz()
    model = trpo.TRPO(env, out="run").learn(25_000, callback=turn_sour(env))
    assert "delivers an earlier policy" in capfd.readouterr().err
    assert action_at_one(model) > 0.2
    assert action_at_one(trpo.TRPO.load("run")) == action_at_one(model)
    assert action_at_one(trpo.TRPO.load("run/last.safetensors")) < -0.2

    model.save("edited")
    config = Path("edited/config.toml")
    config.write_text(config.read_text().replace('deliver = "best"', 'deliver = "last"'))
    assert action_at_one(trpo.TRPO.load("edited")) < -0.2


def test_the_last_policy_can_be_asked_for():
    env = Quiz()
    model = trpo.TRPO(env, settings={"eval.deliver": "last"}).learn(25_000, callback=turn_sour(env))
    assert action_at_one(model) < -0.2


def test_a_task_made_harder_between_calls_gets_its_own_policy():
    env = Quiz()
    model = trpo.TRPO(env).learn(8000)
    env.slope, env.fee = -0.5, 1.0
    assert action_at_one(model.learn(17_000)) < -0.2


class Errand(Quiz):
    """Costs 1 a step, for 1 to 200 steps whatever the actions."""

    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=seed)
        self.left = self.np_random.integers(1, 201)
        return observation, info

    def step(self, action):
        self.left -= 1
        return self.show(), -1.0, self.left == 0, False, {}


def test_the_short_episodes_that_end_first_do_not_make_the_first_policy_the_best(capfd):
    trpo.TRPO(gymnasium.vector.SyncVectorEnv([Errand] * 128)).learn(60_000)
    assert "that of 0 steps" not in capfd.readouterr().err
