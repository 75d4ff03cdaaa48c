"""Action masks."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from environments import (
    Forbidding,
    ForbiddingByAttribute,
    ForbiddingByMethod,
    ForbiddingByProperty,
    Masked,
    MaskInObservation,
    Spaces,
)
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate
from gymnasium.wrappers import TimeLimit
from runs import command, history, tiny

import trpo

# Written by version 0.1, which took the mask of ObservedMask-v0 for a mere observation.
UNMASKED = Path(__file__).parent / "unmasked-run"


def flags(*values):
    return np.array(values, np.int8)


def distinct(space, actions):
    return {tuple(flatten(space, action)) for action in actions}


FORMS = {
    "Discrete": (Discrete(3, start=5), flags(1, 0, 1)),
    "MultiDiscrete": (MultiDiscrete([2, 3]), (flags(0, 1), flags(1, 0, 1))),
    "MultiDiscrete matrix": (MultiDiscrete([[2], [3]]), ((flags(0, 1),), (flags(1, 0, 1),))),
    "MultiBinary": (MultiBinary(3), flags(0, 1, 2)),
    "MultiBinary matrix": (MultiBinary([2, 2]), flags([0, 1], [2, 1])),
    "Tuple": (Tuple([Discrete(2), Discrete(3)]), (None, flags(0, 1, 1))),
    "Dict": (
        Dict(a=Discrete(3), b=MultiBinary(2), c=Box(1, 1, (1,))),
        {"a": flags(1, 1, 0), "b": flags(2, 1), "c": None},
    ),
}


def forbidding_in_observation():
    return MaskInObservation(Forbidding())


each_kind = pytest.mark.parametrize(
    "kind",
    [Forbidding, ForbiddingByMethod, ForbiddingByAttribute, ForbiddingByProperty, forbidding_in_observation],
)


@each_kind
@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_masked_action_is_never_taken(kind, mode):
    def make():
        return TimeLimit(kind(), 3)

    env = SyncVectorEnv([make] * 3, autoreset_mode=mode) if mode else make
    assert tiny(env).learn(300).num_timesteps >= 300


@each_kind
def test_workers_and_evaluations_obey_the_mask(kind):
    assert tiny(lambda: AsyncVectorEnv([kind] * 2)).learn(64).num_timesteps >= 64
    assert history(tiny(kind, {"eval.every": 1}), 1)[0]["eval_return"] is not None


def test_a_vector_environment_may_hold_the_masks_itself():
    copies = [Spaces(), Spaces()]
    envs = SyncVectorEnv([lambda env=env: env for env in copies])
    envs.action_masks = flags([1, 0, 1], [0, 1, 0])
    tiny(envs).learn(64)
    assert [set(env.actions) for env in copies] == [{0, 2}, {1}]


@pytest.mark.parametrize(
    ("space", "mask_space", "mask", "allowed"),
    [
        (Discrete(3), Box(0, 1, (3,)), np.float32([0, 1, 1]), {(1,), (2,)}),
        (
            MultiDiscrete([2, 3]),
            Tuple([MultiBinary(2), MultiBinary(3)]),
            (flags(0, 1), flags(1, 0, 1)),
            {(1, 0), (1, 2)},
        ),
        (MultiBinary(2), MultiDiscrete([3, 3]), flags(2, 1), {(0, 1), (1, 1)}),
    ],
)
def test_predict_finds_a_mask_in_the_observation(space, mask_space, mask, allowed):
    envs = SyncVectorEnv([lambda: MaskInObservation(Masked(mask, space), mask_space)] * 50)
    model = tiny(envs)
    singly = [model.predict({"seen": np.zeros(2), "action_mask": mask})[0] for _ in range(50)]
    for actions in [singly, model.predict(envs.reset()[0])[0]]:
        assert {tuple(np.ravel(action)) for action in actions} == allowed


def test_with_nothing_to_mask_the_key_is_a_mere_observation():
    env = MaskInObservation(Masked(flags(0, 0, 0), Box(-1, 1, (1,))))
    assert tiny(env).learn(1).num_timesteps == 32


@pytest.mark.filterwarnings("ignore:.*new episodes")
def test_a_run_from_before_such_masks_goes_on_without():
    observation = {"seen": np.zeros(2), "action_mask": flags(1, 0, 1)}
    for model in [
        trpo.TRPO.load(UNMASKED),
        trpo.TRPO.load(UNMASKED, env=lambda: gymnasium.make("ObservedMask-v0")),
        trpo.TRPO.load(UNMASKED / "policy.safetensors", env="environments:ObservedMask-v0"),
    ]:
        before = model.num_timesteps
        assert model.learn(1).num_timesteps > before
        assert {model.predict(observation)[0] for _ in range(100)} == {0, 1, 2}
    assert json.loads(command("eval", UNMASKED, "--json").stdout)["episodes"] > 0


@pytest.mark.parametrize(("space", "mask"), FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("is_vector", [False, True])
def test_a_mask_allows_what_gymnasium_would_sample(space, mask, is_vector):
    space.seed(0)
    allowed = distinct(space, [space.sample(mask) for _ in range(100)])
    env = Masked(mask, space)
    model = tiny(SyncVectorEnv([lambda: env]) if is_vector else env).learn(64)
    assert distinct(space, env.actions) == allowed
    assert distinct(space, [model.predict(np.zeros(2), action_masks=mask)[0] for _ in range(100)]) == allowed


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (MultiDiscrete([2, 3]), [False, True, True, False, True], {(1, 0), (1, 2)}),
        (MultiBinary(2), np.array([0, 1, 1, 1]), {(1, 0), (1, 1)}),
    ],
)
def test_a_flat_mask_has_a_flag_for_each_option(space, mask, allowed):
    env = Masked(mask, space)
    tiny(env).learn(64)
    assert set(map(tuple, env.actions)) == allowed


def test_a_masked_action_adds_no_entropy():
    assert history(tiny(Masked(flags(1, 0, 1))), 1)[0]["entropy"] == pytest.approx(np.log(2), abs=1e-3)


def test_each_observation_of_a_batch_has_its_own_mask():
    actions, _ = tiny(Forbidding()).predict(np.zeros((3, 2)), action_masks=np.eye(3, dtype=bool)[[2, 0, 1]])
    assert actions.tolist() == [2, 0, 1]


@pytest.mark.parametrize(("space", "mask"), FORMS.values(), ids=FORMS)
def test_predict_takes_masks_as_a_vector_environment_gives_them(space, mask):
    envs = SyncVectorEnv([lambda: Masked(mask, space)] * 2)
    model, (observations, info) = tiny(envs), envs.reset()
    actions, _ = model.predict(observations, deterministic=True, action_masks=info["action_mask"])
    singly = [model.predict(one, deterministic=True, action_masks=mask)[0] for one in observations]
    np.testing.assert_equal(list(iterate(envs.action_space, actions)), singly)


@pytest.mark.parametrize("masks", [flags(1, 0, 1), np.ones((2, 3)), np.ones((4, 3))])
def test_a_batch_needs_as_many_masks(masks):
    with pytest.raises(ValueError, match="a mask for each of the 3"):
        tiny(Forbidding()).predict(np.zeros((3, 2)), action_masks=masks)


def test_a_mask_of_zeros_is_an_error():
    with pytest.raises(RuntimeError, match="allows nothing"):
        tiny(Masked(flags(0, 0, 0))).learn(1)
    with pytest.raises(ValueError, match="allows nothing"):
        tiny(Forbidding()).predict(np.zeros(2), action_masks=flags(0, 0, 0))


def test_a_mask_of_the_wrong_size_is_an_error():
    with pytest.raises(ValueError, match="2 flags, but there are 3"):
        tiny(Masked(flags(1, 1))).learn(1)


def test_predict_takes_a_mask_only_if_training_did():
    with pytest.raises(ValueError, match="needs `action_masks`"):
        tiny(Forbidding()).predict(np.zeros(2))
    with pytest.raises(ValueError, match="takes none"):
        tiny(Spaces()).predict(np.zeros(2), action_masks=flags(1, 1, 1))
