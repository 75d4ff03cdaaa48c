"""The ways to give an environment."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from environments import Counting, Endless, Fork
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from runs import QUICK, episodes, history, metrics, tiny, weights

import trpo


def vector(mode, make):
    return SyncVectorEnv([make] * 4, autoreset_mode=mode)


FORMS = {
    "instance": lambda make: make(),
    "function": lambda make: make,
    "function of a vector": lambda make: partial(vector, AutoresetMode.NEXT_STEP, make),
} | {mode.value: partial(vector, mode) for mode in AutoresetMode}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
def test_steps_and_episodes_are_those_that_the_environments_counted(form):
    made = []

    def make():
        made.append(Counting())
        return made[-1]

    # Normalising and evaluating would take steps that do not count.
    model = tiny(form(make), {"rollout.normalize": False, "eval.every": 0}).learn(300).learn(300)
    model.save("run")
    assert model.num_timesteps == metrics("run")[-1]["steps"] == sum(env.steps for env in made) >= 600
    assert sorted(episodes("run")) == sorted((length, length) for env in made for length in env.lengths)


@each_form
def test_truncation_bootstraps_from_the_last_observation_and_episodes_stay_apart(form):
    # The right choice pays less before the time limit, so the episodes' returns would mislead.
    model = tiny(form(Fork), QUICK | {"rollout.steps": 64, "eval.deliver": "last"})
    last = history(model, 4000)[-1]
    assert np.mean(model.predict(np.full(200, Fork.START))[0]) < 0.05
    # A state settles its return, unless an idle row or another episode's reward has got in.
    assert last["explained_variance"] > 0.9


@each_form
def test_the_seed_decides_the_run(form):
    for folder, seed in [("first", 1), ("again", 1), ("other", 2)]:
        tiny(form(Counting), seed=seed).learn(100).save(folder)
    assert weights("first") == weights("again") != weights("other")
    assert episodes("first") == episodes("again") != episodes("other")


def test_evaluations_have_copies_of_their_own():
    lines = history(tiny(Counting, {"eval.every": 100}, out="evaluated"), 600)
    tiny(Counting, out="plain").learn(600)
    assert all(1 <= line["eval_return"] <= 7 for line in lines)
    assert episodes("evaluated") == episodes("plain")


def test_asynchronous_copies_give_the_same_run_as_synchronous_ones():
    steps = []
    for kind in [SyncVectorEnv, AsyncVectorEnv]:
        envs = kind([Counting] * 2)
        steps.append([(line["steps"], line["return"], line["kl"]) for line in history(tiny(envs), 150)])
        envs.close()
    assert steps[0] == steps[1]


def test_a_native_vector_environment_learns():
    envs = gymnasium.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point")
    model = tiny(envs, QUICK | {"rollout.steps": 64}).learn(6000)
    model.save("run")
    returns, lengths = np.transpose(episodes("run"))
    assert (returns == lengths).all()
    assert returns[-10:].mean() > 2 * returns[:30].mean()


def test_a_built_in_id_needs_no_gymnasium(monkeypatch):
    monkeypatch.delattr(gymnasium, "make")
    assert tiny("cartpole").learn(1).settings["env"]["id"] == "CartPole-v1"


def test_a_built_in_mujoco_task_finds_this_interpreters_library():
    action, _ = tiny("InvertedPendulum-v5").learn(1).predict(np.zeros(4))
    assert action.shape == (1,)


@pytest.mark.parametrize("name", ["Counting-v0", "environments:Counting-v0"])
def test_a_registered_id_takes_arguments_and_a_time_limit(name):
    tiny(name, {"env": {"pay": 0.5, "max_episode_steps": 3}}).learn(1).save("run")
    assert set(episodes("run")) == {(0.5, 1), (1, 2), (1.5, 3)}


def test_an_instance_takes_a_time_limit():
    tiny(Counting(), {"env.max_episode_steps": 3}).learn(100).save("run")
    assert max(length for _, length in episodes("run")) == 3


@pytest.mark.parametrize(
    "value",
    [np.eye(3), lambda x: x, partial(max, 1), {"maps": [np.eye(2), np.nan]}],
    ids=lambda value: type(value).__name__,
)
def test_an_id_may_be_registered_with_any_arguments(value, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Grid-v0", EnvSpec("Grid-v0", Endless, kwargs={"grid": value}))
    for env, name in [
        ("Grid-v0", "Grid-v0"),
        (gymnasium.make("Grid-v0"), "Grid-v0"),
        (partial(gymnasium.make, "Grid-v0"), "Grid-v0"),
        (gymnasium.make("Grid-v0", grid=np.ones((3, 3))), "Grid-v0 (own)"),
    ]:
        assert tiny(env).learn(1).settings["env"]["id"] == name


@pytest.mark.parametrize(
    ("env", "settings", "error", "words"),
    [
        ("Nothing-v0", {}, ValueError, "Nothing-v0"),
        ("nowhere:Nothing-v0", {}, ValueError, "nowhere"),
        ("Counting-v0", {"env.wage": 1}, ValueError, "wage"),
        ("MlpPolicy", {}, TypeError, "leave out"),
        (3, {}, TypeError, "not a int"),
        (Counting, {"env.pay": 2}, ValueError, "env.pay"),
        (Counting, {"update.kl_limt": 0.1}, ValueError, "kl_limit"),
        (Counting(), {"rollout.envs": 2}, ValueError, "rollout.envs"),
        (Counting(), {"eval.every": 100}, ValueError, "evaluation needs copies"),
        (
            vector(AutoresetMode.SAME_STEP, Counting),
            {"env.max_episode_steps": 3},
            ValueError,
            "cannot shorten",
        ),
        (vector(AutoresetMode.NEXT_STEP, Counting), {"critic.enabled": False}, ValueError, "one by one"),
        (partial(lambda env: env, Counting()), {}, ValueError, "a new environment each time"),
    ],
)
def test_a_wrong_call_is_explained(env, settings, error, words):
    with pytest.raises(error, match=words):
        trpo.TRPO(env, settings=settings).learn(1)


@pytest.mark.parametrize("env", [Counting(), Counting], ids=["instance", "function"])
def test_whole_episodes_are_collected_without_a_critic(env):
    settings = {"critic.enabled": False, "rollout.episodes": 10, "threads": 1}
    model = trpo.TRPO(env, settings=settings, out="run")
    iterations = len(history(model, 150))
    assert len(episodes("run")) == 10 * iterations
    assert sum(length for _, length in episodes("run")) == model.num_timesteps
    assert all(total == length <= 7 for total, length in episodes("run"))


def test_a_run_goes_on_in_a_wrapped_copy_of_its_task(tmp_path):
    trpo.TRPO("CartPole-v1").learn(1).save(tmp_path)
    wrapped = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 2 * reward)
    with pytest.warns(UserWarning, match="new episodes"):
        model = trpo.TRPO.load(tmp_path, env=wrapped).learn(1)
    assert (model.num_timesteps, model.settings["env"]["id"]) == (2048, "CartPole-v1 (own)")
    with pytest.raises(ValueError, match="takes Discrete"):
        trpo.TRPO.load(tmp_path, env=gymnasium.make("Acrobot-v1"))
