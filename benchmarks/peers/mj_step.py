"""Times bare mj_step on all cores, through recorded episodes, and prints a JSON line.

MuJoCo's own C++ rollout loop does the stepping, with one call from Python for each episode.

Usage: mj_step.py EPISODES.json
"""

import ctypes
import json
import os
import pathlib
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import mujoco
import mujoco.rollout
import numpy as np

recording = json.loads(pathlib.Path(sys.argv[1]).read_text("utf-8"))
env: Any = gymnasium.make(recording["env"]).unwrapped
model = env.model
own = threading.local()
folder = pathlib.Path(mujoco.__file__).parent
library = ctypes.CDLL(str(next(path for name in ("libmujoco.*", "mujoco.dll") for path in folder.glob(name))))


def prepare(episode: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    positions, velocities, warm_start, _ = np.split(
        episode["start"], np.cumsum([model.nq, model.nv, model.nv])
    )
    state = np.concatenate([[0.0], positions, velocities])
    return state[None], warm_start[None], np.repeat(episode["actions"], env.frame_skip, axis=0)[None]


def start_thread() -> None:
    own.data, own.rollout = mujoco.MjData(model), mujoco.rollout.Rollout(nthread=0)


def replay(episode: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
    state, warm_start, controls = episode
    # Without its checks it keeps no states, and allocates nothing.
    own.rollout.rollout(
        [model],
        [own.data],
        state,
        controls,
        initial_warmstart=warm_start,
        nstep=controls.shape[1],
        skip_checks=True,
    )


# The longest first, so that the threads finish together.
episodes = sorted(map(prepare, recording["episodes"]), key=lambda episode: -episode[2].size)
cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
with ThreadPoolExecutor(cores, initializer=start_thread) as pool:
    # Untimed, to start the threads.
    list(pool.map(replay, episodes[:cores]))
    # Making an MjData in Python turns on MuJoCo's profiler, which would slow every step.
    ctypes.c_void_p.in_dll(library, "mjcb_time").value = None
    start = time.perf_counter()
    list(pool.map(replay, episodes))
    seconds = time.perf_counter() - start
steps = sum(len(episode["actions"]) for episode in recording["episodes"])
print(json.dumps({"steps": steps, "steps_per_second": steps / seconds}))
