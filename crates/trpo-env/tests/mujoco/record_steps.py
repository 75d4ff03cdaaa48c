"""Prints what Gymnasium makes of single steps and resets of one MuJoCo task, as JSON.

Usage: record_steps.py ID ARGUMENTS_AS_JSON
"""

import json
import sys
from typing import Any

import gymnasium
import mujoco
import numpy as np

STEPS = 600
RESETS = 400
# An episode goes on this long past its end, so that there are states of lying on the floor.
STEPS_AFTER_FALL = 40


def state(env: Any, name: str) -> list[float]:
    """In the order of `Environment::save`."""
    data, masses = env.data, env.model.body_mass
    if name == "Ant-v5":
        position = data.xpos[1, 0]
    elif name == "Humanoid-v5":
        position = masses @ data.xipos[:, 0] / masses.sum()
    else:
        position = data.qpos[0]
    return [*data.qpos, *data.qvel, *data.qacc_warmstart, position]


def main(name: str, arguments: str) -> None:
    # Or MuJoCo writes a log file into the working folder.
    mujoco.set_mju_user_warning(lambda message: print(message, file=sys.stderr))
    given = json.loads(arguments)
    for key, value in given.items():
        if isinstance(value, list):
            given[key] = tuple(map(float, value))
    if "frame_skip" in given:
        given["frame_skip"] = int(given["frame_skip"])
    wrapped = gymnasium.make(name, **given)
    env: Any = wrapped.unwrapped
    rng = np.random.default_rng(0)
    env.reset(seed=0)

    steps, left = [], STEPS_AFTER_FALL
    for _ in range(STEPS):
        before = state(env, name)
        # Some actions lie outside their bounds.
        action = (1.2 * env.action_space.high * rng.uniform(-1, 1, env.model.nu)).astype(np.float32)
        observation, reward, terminated, _, _ = env.step(action)
        outcome = {
            "observation": observation.tolist(),
            "reward": float(reward),
            "terminated": bool(terminated),
        }
        steps.append({"state": before, "action": action.tolist(), "contacts": env.data.ncon, **outcome})
        left -= terminated
        if left == 0:
            left = STEPS_AFTER_FALL
            env.reset()

    starts = np.array([env.reset()[0] for _ in range(RESETS)])
    assert wrapped.spec is not None
    recording = {
        "steps": steps,
        "low": env.action_space.low.tolist(),
        "high": env.action_space.high.tolist(),
        "limit": wrapped.spec.max_episode_steps,
        "start_means": starts.mean(axis=0).tolist(),
        "start_deviations": starts.std(axis=0).tolist(),
    }
    print(json.dumps(recording))


if __name__ == "__main__":
    main(*sys.argv[1:])
