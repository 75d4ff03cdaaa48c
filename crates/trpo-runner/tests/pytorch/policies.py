"""The policies that are recorded, with parameters named and laid out as in their Burn twins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, Independent, Normal
from torch.nn import functional

Theta: TypeAlias = dict[str, Tensor]

INPUTS = 5


@dataclass
class Policy:
    network: Callable[[Theta, Tensor], Tensor]
    linears: dict[str, tuple[int, int]]
    norm_width: int | None = None
    gaussian: bool = True

    @property
    def outputs(self) -> int:
        return list(self.linears.values())[-1][1]

    def initial_theta(self) -> Theta:
        theta = {}
        for name, (inputs, outputs) in self.linears.items():
            theta[f"{name}.weight"] = torch.randn(inputs, outputs) / inputs**0.5
            theta[f"{name}.bias"] = 0.1 * torch.randn(outputs)
        if self.norm_width:
            theta["norm.gamma"] = 1 + 0.2 * torch.randn(self.norm_width)
            theta["norm.beta"] = 0.2 * torch.randn(self.norm_width)
        if self.gaussian:
            theta["log_std"] = torch.zeros(self.outputs)
        return theta

    def head(self, theta: Theta, out: Tensor) -> Distribution:
        # Independent sums log-probabilities and KL over the action's dimensions.
        return (
            Independent(Normal(out, theta["log_std"].exp()), 1) if self.gaussian else Categorical(logits=out)
        )

    def distribution(self, theta: Theta, observations: Tensor) -> Distribution:
        return self.head(theta, self.network(theta, observations))


def linear(theta: Theta, name: str, x: Tensor) -> Tensor:
    return x @ theta[f"{name}.weight"] + theta[f"{name}.bias"]


def mlp(theta: Theta, x: Tensor) -> Tensor:
    x = linear(theta, "network.layers.0", x).tanh()
    x = linear(theta, "network.layers.1", x).tanh()
    return linear(theta, "network.layers.2", x)


def residual(theta: Theta, x: Tensor) -> Tensor:
    h = linear(theta, "input", x)
    normed = functional.layer_norm(h, h.shape[1:], theta["norm.gamma"], theta["norm.beta"], eps=1e-5)
    h = h + linear(theta, "second", functional.gelu(linear(theta, "first", normed)))
    return linear(theta, "head", h)


def layers(theta: Theta, x: Tensor) -> Tensor:
    a = linear(theta, "first", x).relu()
    b = functional.silu(linear(theta, "second", x))
    return linear(theta, "head", torch.cat([a[:, :8], b[:, 2:10].sigmoid(), (a + b).softmax(1)], 1))


def mlp_linears(outputs: int) -> dict[str, tuple[int, int]]:
    return {"network.layers.0": (INPUTS, 24), "network.layers.1": (24, 20), "network.layers.2": (20, outputs)}


POLICIES = {
    "gaussian": Policy(mlp, mlp_linears(3)),
    "categorical": Policy(mlp, mlp_linears(4), gaussian=False),
    "residual": Policy(
        residual,
        {"input": (INPUTS, 16), "first": (16, 16), "second": (16, 16), "head": (16, 3)},
        norm_width=16,
    ),
    "layers": Policy(layers, {"first": (INPUTS, 12), "second": (INPUTS, 12), "head": (28, 3)}),
}
