"""Each of Gymnasium's spaces, for observations and for actions."""

import tracemalloc

import numpy as np
import pytest
from environments import Matching, Spaces
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space, iterate
from runs import QUICK, tiny

from trpo._describe import describe

SPACES = {
    "scalar": Box(-1, 1, ()),
    "one number": Box(0, 0.1, (1,)),
    "matrix": Box(np.float32([[0, -5], [1, 2]]), np.float32([[1, -4], [1, 1000]])),
    "float64": Box(0.1, 0.7, (2,), np.float64),
    "float64, huge": Box(-1e300, 1e300, (2,), np.float64),
    "float16": Box(-0.3, 0.3, (2,), np.float16),
    "infinite": Box(np.float32([-np.inf, 0, -np.inf]), np.float32([np.inf, np.inf, -3])),
    "integer": Box(-3, 4, (2,), np.int32),
    "integer, infinite": Box(-np.inf, np.inf, (2,), np.int8),
    "integer, up to its largest": Box(2**31 - 1000, 2**31 - 1, (2,), np.int32),
    "uint8": Box(0, 255, (3,), np.uint8),
    "bool": Box(0, 1, (2,), np.bool_),
    "Discrete": Discrete(3),
    "Discrete of one": Discrete(1),
    "Discrete with start": Discrete(3, start=-1),
    "Discrete with a far start": Discrete(3, start=2**40 + 1),
    "Discrete with dtype": Discrete(4, start=250, dtype=np.uint8),
    "MultiDiscrete": MultiDiscrete([2, 3]),
    "MultiDiscrete matrix": MultiDiscrete([[2, 3], [4, 1]], np.int16, start=[[-1, 0], [5, 7]]),
    "MultiBinary": MultiBinary(3),
    "MultiBinary matrix": MultiBinary([2, 3]),
    "nested": Dict(z=Discrete(2, start=1), a=Tuple([Box(0, 1, (2,)), Dict(b=MultiBinary(2)), Discrete(3)])),
}
OBSERVED = {name: space for name, space in SPACES.items() if name != "float64, huge"}


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_actions_are_in_their_space(space):
    env = Spaces(action_space=space)
    model = tiny(env, {"policy.initial_std": 3.0}).learn(64)
    assert len(env.actions) >= 64
    for deterministic in [False, True]:
        assert space.contains(model.predict(np.zeros(2), deterministic=deterministic)[0])
    assert batch_space(space, 20).contains(model.predict(np.zeros((20, 2)))[0])


@pytest.mark.parametrize("space", OBSERVED.values(), ids=OBSERVED)
def test_a_batch_of_observations_gives_the_actions_of_each(space):
    model = tiny(Spaces(space, Box(-1, 1, (2,)))).learn(64)
    batched = batch_space(space, 5)
    batch = batched.sample()
    singly = [model.predict(one, deterministic=True)[0] for one in iterate(batched, batch)]
    np.testing.assert_allclose(model.predict(batch, deterministic=True)[0], singly, atol=1e-5)


def test_an_empty_batch_gives_no_actions():
    assert tiny(Spaces()).predict(np.zeros((0, 2)))[0].shape == (0,)


@pytest.mark.filterwarnings("ignore:.*Casting input x")
@pytest.mark.parametrize("space", OBSERVED.values(), ids=OBSERVED)
def test_vector_environments_take_each_space(space):
    envs = SyncVectorEnv([lambda: Spaces(space, space)] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    assert tiny(envs).learn(64).num_timesteps == 64


@pytest.mark.parametrize(
    ("space", "values"),
    [
        (Discrete(3, start=-1), {-1, 0, 1}),
        (Box(-1, 2, (), np.int64), {-1, 0, 1, 2}),
        (Box(0, 1, (), np.bool_), {False, True}),
    ],
)
def test_every_whole_number_is_tried(space, values):
    env = Spaces(action_space=space)
    tiny(env).learn(100)
    assert {np.asarray(action).item() for action in env.actions} == values


@pytest.mark.parametrize("distribution", ["gaussian", "beta"])
def test_a_mixed_task_is_learnt(distribution):
    model, env = tiny(Matching, QUICK | {"policy.distribution": distribution}).learn(8000), Matching()
    rewards = [env.step(model.predict(env.reset(seed=i)[0], deterministic=True)[0])[1] for i in range(50)]
    # Ignoring any one part costs at least 0.5.
    assert np.mean(rewards) > -0.2


def test_beta_never_needs_clipping():
    env = Spaces(action_space=Box(2, 3, (2,)))
    tiny(env, {"policy.distribution": "beta"}).learn(200)
    assert 2 < np.min(env.actions) < 2.2
    assert 2.8 < np.max(env.actions) < 3


def test_beta_needs_finite_bounds():
    with pytest.raises(ValueError, match="(?i)beta"):
        tiny(Spaces(action_space=SPACES["infinite"]), {"policy.distribution": "beta"})


@pytest.mark.parametrize("role", ["observation_space", "action_space"])
@pytest.mark.parametrize(
    "space",
    [
        spaces.Text(3),
        spaces.Sequence(Discrete(2)),
        spaces.Graph(Discrete(2), None),
        spaces.OneOf([Discrete(2)]),
    ],
    ids=lambda space: type(space).__name__,
)
def test_other_spaces_are_refused_by_name(role, space):
    for given in [space, Dict(inner=space)]:
        with pytest.raises(ValueError, match=f"a {type(space).__name__} space"):
            tiny(Spaces(**{role: given}))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Box(0, 255, (2**24 + 1,), np.uint8),
        lambda: MultiBinary([2**20, 2**20]),
        lambda: Dict(a=MultiBinary(2**24), b=Tuple([Discrete(2)])),
    ],
    ids=["Box", "MultiBinary", "Dict"],
)
@pytest.mark.parametrize("role", ["observation_space", "action_space"])
def test_an_oversized_space_is_refused_before_anything_is_made_of_it(make, role):
    env = Spaces(**{role: make()})
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="elements, and may have 16777216"):
            tiny(env)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_an_images_bounds_are_described_once():
    box = describe(Box(0, 255, (506, 506, 3), np.uint8))["Box"]
    assert (box["low"], box["high"]) == ({"all": 0, "count": 768_108}, {"all": 255, "count": 768_108})


@pytest.mark.parametrize(
    ("space", "observation", "words"),
    [
        (Box(0, 1, (2, 3)), np.zeros((3, 2)), "shape"),
        (Box(0, 1, (2,)), [0, np.nan], "observation"),
        (Discrete(3, start=1), 0, "outside its space"),
        (Dict(a=Discrete(2), b=Discrete(2)), {"a": 0}, "'b'"),
    ],
)
def test_predict_refuses_a_wrong_observation(space, observation, words):
    with pytest.raises(ValueError, match=words):
        tiny(Spaces(space)).predict(observation)
