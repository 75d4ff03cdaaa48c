"""Acting with a trained policy on Gymnasium's values."""

import json
from typing import Any

import numpy as np

from trpo import _core
from trpo._flat import Flat, Floats, of_copy
from trpo._masks import ObservedMask


class Predictor:
    def __init__(self, policy: _core.Policy, deterministic: bool, seed: int) -> None:
        spec = json.loads(policy.spec())
        self._observation, self._action = Flat(spec["observation"]), Flat(spec["action"])
        self._mask_size = spec["masked"] * self._action.mask_size
        self._observed_mask = ObservedMask(spec) if self._mask_size and ObservedMask.is_in(spec) else None
        self._actor = policy.actor(deterministic, seed)
        self._state_size = self._actor.state_size
        only = self._observation.only
        self._plain_shape = (
            only.shape if only and only.kind == "Box" and only.shape and not self._mask_size else None
        )
        self._is_one_choice = "Discrete" in spec["action"]

    def predict(self, observation: Any, state: Any, episode_start: Any, masks: Any) -> tuple[Any, Any]:
        batch: tuple[int, ...] = ()
        if masks is None and getattr(observation, "shape", ()) == self._plain_shape:
            rows = np.asarray(observation, np.float32, order="C")
        else:
            batch = self._observation.batch_shape(observation)
            rows = self._rows(observation, masks, batch)
        states = self._states(state, episode_start, batch) if self._state_size else None
        actions = np.empty((*batch, self._action.size), np.float32)
        self._actor.act(rows, states, actions)
        action = np.int64(actions.item()) if self._is_one_choice and not batch else self._action.read(actions)
        return action, None if states is None else (states,)

    def _rows(self, observation: Any, masks: Any, batch: tuple[int, ...]) -> Floats:
        if masks is None and self._mask_size and not self._observed_mask:
            raise ValueError("the policy was trained with an action mask, so `predict` needs `action_masks`")
        if masks is not None and not self._mask_size:
            raise ValueError("the policy was trained with no action mask, so `predict` takes none")
        size = self._observation.size
        rows = np.empty((*batch, size + self._mask_size), np.float32)
        self._observation.write(observation, rows)
        if masks is None:
            if self._observed_mask:
                self._observed_mask.copy_within(np.atleast_2d(rows), range(batch[0] if batch else 1))
            return rows
        if (
            batch
            and not isinstance(masks, dict)
            and (len(masks) != len(rows) or any(map(np.isscalar, masks)))
        ):
            raise ValueError(f"`action_masks` must hold a mask for each of the {len(rows)} observations")
        for index, row in enumerate(np.atleast_2d(rows)):
            self._action.write_mask(of_copy(masks, index) if batch else masks, row[size:])
        return rows

    def _states(self, state: Any, episode_start: Any, batch: tuple[int, ...]) -> Floats:
        shape = (batch[0] if batch else 1, self._state_size)
        states = np.zeros(shape, np.float32) if state is None else np.array(state[0], np.float32)
        if states.shape != shape:
            raise ValueError("`state` must be None, or what `predict` returned for as many observations")
        if episode_start is not None:
            states[np.asarray(episode_start, bool).reshape(-1)] = 0
        return states
