"""Each kind of policy acts alike once it is loaded or exported."""

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from environments import CHOICE, PLAIN, Masked, Recall, Spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import batch_space
from runs import QUICK, tiny

import trpo


def image(*shape):
    return Box(0, 255, shape, np.uint8)


MIXED = Dict(
    door=Discrete(3, start=-1),
    rest=Tuple([Box(0, 5, (2, 2)), MultiBinary(2), MultiDiscrete([2, 3], start=[4, 0])]),
)
TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8, "tensor(int64)": np.int64}
MEMORY = {"memory.size": 4}
# The environment, settings, and whether there are convolutions.
KINDS = {
    "mixed": (Spaces(MIXED, MIXED), {}, False),
    "scalars": (Spaces(Box(0, 1, (), np.float64), Box(0, 1, ())), {}, False),
    "whole numbers": (Spaces(Box(-9, 9, (2,), np.int32), Box(-900, 900, (2,), np.int32)), {}, False),
    "beta": (Spaces(PLAIN, Box(2, 5, (2,))), {"policy.distribution": "beta"}, False),
    "masked": (Masked(np.int8([1, 0, 1])), {}, False),
    "channels first": (Spaces(image(3, 8, 10), PLAIN), {}, True),
    "channels last": (Spaces(image(8, 10, 3), PLAIN), {}, True),
    "grey": (Spaces(image(12, 14), PLAIN), {}, True),
    "stacked colour": (Spaces(image(2, 8, 10, 3), PLAIN), {}, True),
    "image and vector": (Spaces(Dict(camera=image(8, 8, 3), joints=PLAIN), PLAIN), {}, True),
    "memory": (Spaces(PLAIN, PLAIN), MEMORY, False),
    "memory and image": (Spaces(image(8, 8), CHOICE), MEMORY, True),
    "memory and mask": (Masked(np.int8([0, 1, 1])), MEMORY, False),
}


def ports(name, value):
    if isinstance(value, (dict, tuple)):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {port: array for key, part in parts for port, array in ports(f"{name}.{key}", part).items()}
    return {name: value}


@pytest.mark.parametrize(("env", "settings", "convolves"), KINDS.values(), ids=KINDS)
def test_loaded_and_exported_policies_act_alike(env, settings, convolves):
    model = tiny(env, settings).learn(96)
    model.save("run")
    model.export_onnx("policy.onnx")
    onnx.checker.check_model("policy.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runtime = onnxruntime.InferenceSession("policy.onnx", options)
    loaded = [trpo.TRPO.load("run"), trpo.TRPO.load("run/policy.safetensors")]
    assert any(node.op_type == "Conv" for node in onnx.load("policy.onnx").graph.node) == convolves

    observations, state = batch_space(env.observation_space, 6), None
    masks = np.tile([[0, 1, 1], [1, 0, 0], [1, 1, 0]], (2, 1)) if isinstance(env, Masked) else None
    memory = np.zeros((6, MEMORY["memory.size"]))
    for _ in range(3):
        batch = observations.sample()
        call = {"observation": batch, "state": state, "deterministic": True, "action_masks": masks}
        action, next_state = model.predict(**call)
        for other in loaded:
            np.testing.assert_equal(other.predict(**call), (action, next_state))

        given = ports("observation", batch) | {"action_mask": masks, "state": memory}
        feed = {port.name: given[port.name].astype(TYPES[port.type]) for port in runtime.get_inputs()}
        found = dict(zip([port.name for port in runtime.get_outputs()], runtime.run(None, feed), strict=True))
        if next_state:
            memory = found.pop("next_state")
            np.testing.assert_allclose(memory, next_state[0][:, : memory.shape[1]], atol=1e-4)
        assert set(found) == set(ports("action", action))
        for name, wanted in ports("action", action).items():
            assert found[name].shape == wanted.shape
            np.testing.assert_allclose(found[name], wanted, atol=1e-4)
        state = next_state


def test_predict_carries_and_resets_the_state():
    model = tiny(Recall, QUICK | {"memory.size": 8}).learn(4000)
    cues, blank = np.float32([[-1], [1]]), np.zeros((2, 1))
    _, state = model.predict(cues)
    kept = state[0].copy()
    assert model.predict(blank, state, deterministic=True)[0].tolist() == [0, 1]
    np.testing.assert_equal(state[0], kept)

    (fresh,), (carried,) = model.predict(blank)[1], model.predict(blank, state)[1]
    (mixed,) = model.predict(blank, state, episode_start=[True, False])[1]
    np.testing.assert_equal(mixed, [fresh[0], carried[1]])
    for answer, cue in enumerate(cues):
        assert model.predict(blank[0], model.predict(cue)[1], False, deterministic=True)[0] == answer
    with pytest.raises(ValueError, match="state"):
        model.predict(blank[0], state)


@pytest.mark.parametrize(("settings", "copies"), [({}, 1), ({}, 3), (MEMORY, 1), (MEMORY, 3)])
def test_stable_baselines_evaluates_it(settings, copies):
    evaluation = pytest.importorskip("stable_baselines3.common.evaluation")
    from stable_baselines3.common.env_util import make_vec_env

    model, expected = tiny("Pendulum-v1", settings).learn(1000), []
    for seed in range(copies):
        env = gymnasium.make("Pendulum-v1", max_episode_steps=20)
        for observation, _ in (env.reset(seed=first) for first in [seed, None]):
            state, total = None, 0
            for _ in range(20):
                action, state = model.predict(observation, state, deterministic=True)
                observation, reward, *_ = env.step(action)
                total += reward
            expected.append(total)
    envs = make_vec_env("Pendulum-v1", copies, seed=0, env_kwargs={"max_episode_steps": 20})
    found, _ = evaluation.evaluate_policy(model, envs, 2 * copies, return_episode_rewards=True)
    assert sorted(found) == pytest.approx(sorted(expected), abs=1e-4)
