"""Where episodes are cut."""

import gymnasium
import pytest
from environments import Endless
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit
from runs import episodes, history, tiny

import trpo

pytestmark = pytest.mark.filterwarnings("ignore:.*new episodes")
gymnasium.register("Endless-v1", Endless, max_episode_steps=6)


class Skipping(gymnasium.Wrapper):
    """Takes two steps for one."""

    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


class Hesitating(gymnasium.Wrapper):
    """Takes one step for two."""

    def step(self, action):
        self.acts = not self.acts
        return self.env.step(action) if self.acts else (0, 1.0, False, False, {})

    def reset(self, **arguments):
        self.acts = True
        return self.env.reset(**arguments)


LIMITS = {
    "unregistered": (lambda: TimeLimit(Endless(), 7), 7),
    "under another wrapper": (lambda: RecordEpisodeStatistics(TimeLimit(Endless(), 7)), 7),
    "shorter inside": (lambda: TimeLimit(TimeLimit(Endless(), 5), 9), 5),
    "shorter outside": (lambda: TimeLimit(TimeLimit(Endless(), 9), 5), 5),
    "registered, and longer outside": (lambda: TimeLimit(gymnasium.make("Endless-v1"), 9), 6),
    "registered, and wrapped anew": (lambda: TimeLimit(gymnasium.make("Endless-v1").unwrapped, 9), 9),
    "registered, and lifted": (lambda: TimeLimit(gymnasium.make("Endless-v1", max_episode_steps=-1), 9), 9),
    "skipping": (lambda: Skipping(gymnasium.make("Endless-v1")), 3),
    "hesitating": (lambda: Hesitating(gymnasium.make("Endless-v1")), 12),
}


def lengths(model):
    model.learn(1).save("run")
    return [length for _, length in episodes("run")]


@pytest.mark.parametrize(("make", "length"), LIMITS.values(), ids=LIMITS)
def test_episodes_end_where_the_wrappers_end_them(make, length):
    model = tiny(make, {"eval.every": 1})
    assert history(model, 1)[0]["eval_return"] == length
    assert set(lengths(model)) == {length}


def test_a_limit_may_exceed_the_default_one():
    model = tiny(
        TimeLimit(Endless(), 105_120),
        {"rollout.steps": 106_000, "critic.epochs": 1, "update.cg_iterations": 1},
    )
    assert lengths(model) == [105_120]


@pytest.mark.parametrize(("limit", "length"), [(None, 6), (3, 3), (9, 9)])
def test_an_ids_limit_can_be_set_either_way(limit, length):
    assert set(lengths(tiny("Endless-v1", {"env.max_episode_steps": limit}))) == {length}


@pytest.mark.parametrize(
    ("env", "limit", "words"),
    [
        (TimeLimit(Endless(), 4), 9, "time limit of 4 steps"),
        (lambda: gymnasium.make("Endless-v1"), 9, "time limit of 6 steps"),
        ("Limited-v0", 9, "time limit of 4 steps"),
        (SyncVectorEnv([lambda: TimeLimit(Endless(), 4)]), 9, "ends its own episodes"),
        ("Endless-v1", -1, "env.max_episode_steps"),
    ],
)
def test_a_limit_that_cannot_take_effect_is_refused(env, limit, words):
    with pytest.raises(ValueError, match=words):
        tiny(env, {"env.max_episode_steps": limit})


def test_a_hidden_shorter_limit_is_not_taken_for_the_registered_one():
    env = TimeLimit(gymnasium.make("Endless-v1", max_episode_steps=2), 6)
    assert tiny(env).settings["env"]["id"] == "Endless-v1 (own)"


@pytest.mark.parametrize("stored", ["first", "first/policy.safetensors"])
@pytest.mark.parametrize("limit", [3, 9])
def test_a_loaded_run_takes_its_new_environments_limit(stored, limit):
    tiny(TimeLimit(Endless(), 6)).learn(1).save("first")
    assert lengths(trpo.TRPO.load(stored, env=TimeLimit(Endless(), limit)))[-1] == limit


def test_a_loaded_run_keeps_a_limit_that_was_set():
    tiny(TimeLimit(Endless(), 6), {"env.max_episode_steps": 2}).save("first")
    assert set(lengths(trpo.TRPO.load("first", env=TimeLimit(Endless(), 6)))) == {2}
