"""Distributions over several kinds of action, put together from PyTorch's own."""

import math

import torch
from torch import Tensor
from torch.distributions import (
    Beta,
    Categorical,
    Distribution,
    Independent,
    Normal,
    kl_divergence,
    register_kl,
)
from torch.nn import functional

NO_SHAPE = torch.Size()


class StretchedBeta(Beta):
    """2x − 1 for a Beta variable x. Stretching leaves KL as it is."""

    def sample(self, sample_shape: torch.Size = NO_SHAPE) -> Tensor:
        return 2 * super().sample(sample_shape) - 1

    def log_prob(self, value: Tensor) -> Tensor:
        return super().log_prob((value + 1) / 2) - math.log(2)

    def entropy(self) -> Tensor:
        return super().entropy() + math.log(2)


class Joint(Distribution):
    """Independent parts, whose actions lie side by side."""

    def __init__(self, *parts: Distribution) -> None:
        super().__init__(validate_args=False)
        self.parts = parts

    def sample(self, sample_shape: torch.Size = NO_SHAPE) -> Tensor:
        return torch.cat([part.sample(sample_shape).double() for part in self.parts], -1)

    def log_prob(self, value: Tensor) -> Tensor:
        actions = value.split([part.event_shape[0] for part in self.parts], -1)
        return torch.stack([part.log_prob(action) for part, action in zip(self.parts, actions)]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self.parts]).sum(0)


@register_kl(Joint, Joint)
def joint_kl(p: Joint, q: Joint) -> Tensor:
    return torch.stack([kl_divergence(*pair) for pair in zip(p.parts, q.parts)]).sum(0)


def gaussian(mean: Tensor, log_std: Tensor) -> Distribution:
    return Independent(Normal(mean, log_std.exp()), 1)


def choices(logits: Tensor, variables: int) -> Distribution:
    return Independent(Categorical(logits=logits.unflatten(1, (variables, -1))), 1)


def beta(outputs: Tensor) -> Distribution:
    # PyTorch takes softplus to be the identity beyond its threshold.
    return Independent(StretchedBeta(*(1 + functional.softplus(outputs, threshold=100)).chunk(2, 1)), 1)
