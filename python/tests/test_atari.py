"""The Atari recipe."""

import json

import numpy as np
import pytest
from runs import command, episodes, history, tiny

import trpo
from trpo._sources import registered

SMALL = {"rollout.envs": 1, "rollout.steps": 8, "convolution.channels": [2, 2]}
COARSE = SMALL | {"env.img_height": 20, "env.img_width": 20, "convolution.channels": [2]}


@pytest.mark.parametrize(
    "name", ["ALE/Pong-v5", "ale_py:ALE/Pong-v5", "ALE/Pong", "PongNoFrameskip-v4", "Pong-v0"]
)
def test_each_id_trains_on_stacked_frames(name):
    model = tiny(name, SMALL)
    action, _ = model.learn(8).predict(np.zeros((4, 84, 84), np.uint8))
    assert (model.num_timesteps, model.settings["env"]["max_episode_steps"]) == (8, 27_000)
    assert 0 <= action < 6


def test_the_consoles_memory_is_shown_as_it_is():
    model = tiny("ALE/Pong-v5", {"env.obs_type": "ram", "rollout.envs": 1, "rollout.normalize": False})
    assert 0 <= model.predict(np.zeros(128, np.uint8))[0] < 6


@pytest.mark.parametrize(
    ("settings", "length"),
    [
        ({"max_num_frames_per_episode": 42}, 11),
        ({"max_num_frames_per_episode": 40, "frameskip": 2}, 20),
        ({"max_num_frames_per_episode": 400, "max_episode_steps": 7}, 7),
        ({"max_episode_steps": 7}, 7),
    ],
)
def test_a_game_ends_at_its_limit(settings, length):
    tiny(
        "ALE/Pong-v5", COARSE | {"env": settings, "rollout.steps": 48, "rollout.normalize": False}, out="run"
    ).learn(1)
    assert {length for _, length in episodes("run")} == {length}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_num_frames_per_episode": 40, "max_episode_steps": 99}, "allows 10 steps"),
        ({"max_num_frames_per_episode": 0}, "at least 1"),
        ({"autoreset_mode": "NextStep"}, "autoreset_mode"),
        ({"episodic_life": "no"}, "true or false"),
        ({"difficulty": 1}, "difficulty"),
    ],
)
def test_what_cannot_take_effect_is_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        tiny("ALE/Pong-v5", {"env": settings})


def first_iteration(option, is_on):
    settings = {"env.frameskip": 8, f"env.{option}": is_on, "rollout.steps": 700, "rollout.normalize": False}
    (line,) = history(tiny("ALE/SpaceInvaders-v5", COARSE | settings, out=str(is_on)), 1)
    return line


@pytest.mark.parametrize("option", ["episodic_life", "reward_clipping"])
def test_learning_changes_and_the_games_and_their_scores_do_not(option):
    off, on = first_iteration(option, False), first_iteration(option, True)
    assert episodes("True") == episodes("False")
    assert episodes("True")[0][0] >= 20
    assert on["explained_variance"] != off["explained_variance"]


def test_each_life_but_the_last_ends_a_trajectory_and_rewards_are_signs():
    settings = {
        "id": "ALE/SpaceInvaders-v5",
        "max_episode_steps": None,
        "episodic_life": True,
        "reward_clipping": True,
    }
    games = registered(json.dumps(settings)).open(copies=1, evaluates=False, seed=0, masked=False)
    games.reset(0, 0)
    games.actions[:] = 1
    lost, rewards = 0, set()
    while not games.outcomes[0, 1]:
        games.step()
        lost += games.lost_lives[0]
        rewards.add((games.outcomes[0, 0], games.scores[0]))
    assert lost == 2
    assert {(0, 0), (1, 5), (1, 10)} <= rewards


def test_an_evaluation_scores_whole_unclipped_games():
    def score(is_on):
        options = {"env.episodic_life": is_on, "env.reward_clipping": is_on, "env.frameskip": 8}
        tiny("ale_py:ALE/SpaceInvaders-v5", COARSE | options).save(str(is_on))
        scored = command("eval", str(is_on), "--episodes=1", "--stochastic", "--json")
        return json.loads(scored.stdout)["mean_return"]

    assert score(True) == score(False) >= 20


def test_pongs_preset_serves_both_spellings():
    assert trpo.TRPO("ale_py:ALE/Pong-v5", settings={"rollout.envs": 1}).settings["policy"]["hidden"] == [20]
