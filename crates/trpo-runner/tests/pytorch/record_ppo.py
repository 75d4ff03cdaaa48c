"""Records one update of Stable-Baselines3's PPO on two real rollouts, as safetensors files beside this one.

    .venv/bin/python crates/trpo-runner/tests/pytorch/record_ppo.py

The library is unchanged, except that its minibatches follow `ppo-order.json`. That is the order in which
our agent draws them, and the test prints it if it differs.
"""

import json
import pathlib
from typing import Any
from unittest import mock

import torch
from stable_baselines3 import PPO
from torch import Tensor, nn

from record import safetensors

HERE = pathlib.Path(__file__).parent
ORDERS = json.loads((HERE / "ppo-order.json").read_text("utf-8"))


def parameters(model: PPO, prefix: str) -> dict[str, Tensor]:
    """Under Burn's names, and with weights from inputs to outputs."""
    networks = model.policy
    found = {f"{prefix}/policy/log_std": networks.log_std} if hasattr(networks, "log_std") else {}
    for name, modules in [
        ("policy", [*networks.mlp_extractor.policy_net, networks.action_net]),
        ("critic", [*networks.mlp_extractor.value_net, networks.value_net]),
    ]:
        for index, layer in enumerate(module for module in modules if isinstance(module, nn.Linear)):
            found[f"{prefix}/{name}/network.layers.{index}.weight"] = layer.weight.T
            found[f"{prefix}/{name}/network.layers.{index}.bias"] = layer.bias
    return {name: tensor.detach().clone() for name, tensor in found.items()}


class RecordingPPO(PPO):
    def train(self) -> None:
        batch = self.rollout_buffer
        assert not self._last_episode_starts[0], "the test expects the last episode to be cut short"
        fields = ["observations", "actions", "rewards", "episode_starts"]
        self.recorded = {field: torch.tensor(getattr(batch, field)).float() for field in fields}
        self.recorded |= {"last_observation": torch.tensor(self._last_obs)} | parameters(self, "before")
        with mock.patch("numpy.random.permutation", side_effect=[torch.tensor(o).numpy() for o in ORDERS]):
            super().train()
        self.recorded |= parameters(self, "after")


def record(name: str, env: str, **settings: Any) -> float:
    rows, epochs, shape = len(ORDERS[0]), len(ORDERS), {"net_arch": [16, 16]}
    model = RecordingPPO(
        "MlpPolicy", env, n_steps=rows, n_epochs=epochs, policy_kwargs=shape, seed=0, **settings
    )
    model.learn(rows)
    (HERE / f"ppo-{name}.safetensors").write_bytes(safetensors(model.recorded))
    return float(model.logger.name_to_value["train/clip_fraction"])


if __name__ == "__main__":
    record("categorical", "CartPole-v1")
    clipped = record(
        "gaussian", "Pendulum-v1", batch_size=32, learning_rate=0.02, ent_coef=0.05, vf_coef=1e-3
    )
    assert clipped > 0.1, "the clip must play a part"
