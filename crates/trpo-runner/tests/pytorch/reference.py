"""A TRPO step by PyTorch's own double backprop, written for clarity and run in float64."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Distribution, kl_divergence

from policies import Theta

KL_LIMIT = 0.01
CG_ITERATIONS = 10
DAMPING = 0.1
SHRINK = 0.8
MAX_TRIES = 10


@dataclass
class Candidate:
    step: Tensor
    kl: float
    improvement: float


@dataclass
class Problem:
    """A policy and its batch. Vectors are flat, in the order of `theta`."""

    policy: Callable[[Theta, Tensor], Distribution]
    theta: Theta
    observations: Tensor
    actions: Tensor
    advantages: Tensor

    def zeros(self) -> Tensor:
        return torch.zeros(sum(part.numel() for part in self.theta.values()))

    def by_name(self, flat: Tensor) -> Theta:
        pieces = flat.split([part.numel() for part in self.theta.values()])
        return {name: piece.view_as(part) for (name, part), piece in zip(self.theta.items(), pieces)}

    def after(self, step: Tensor) -> Distribution:
        moved = {name: self.theta[name] + change for name, change in self.by_name(step).items()}
        return self.policy(moved, self.observations)

    def surrogate(self, step: Tensor) -> Tensor:
        log_ratio = self.after(step).log_prob(self.actions) - self.after(self.zeros()).log_prob(self.actions)
        return (log_ratio.exp() * self.advantages).mean()

    def kl(self, step: Tensor) -> Tensor:
        return kl_divergence(self.after(self.zeros()), self.after(step)).mean()

    def entropy(self) -> Tensor:
        return self.after(self.zeros()).entropy().mean()

    def gradient(self) -> Tensor:
        step = self.zeros().requires_grad_()
        return torch.autograd.grad(self.surrogate(step), step)[0]

    def product(self, vector: Tensor) -> Tensor:
        step = self.zeros().requires_grad_()
        (slope,) = torch.autograd.grad(self.kl(step), step, create_graph=True)
        return torch.autograd.grad(slope @ vector, step)[0]

    def damped_product(self, vector: Tensor) -> Tensor:
        return self.product(vector) + DAMPING * vector

    def candidates(self) -> list[Candidate]:
        """Every step that the line search tries, ending with the one that it accepts."""
        direction = conjugate_gradient(self.damped_product, self.gradient())
        full = direction * math.sqrt(2 * KL_LIMIT / float(direction @ self.damped_product(direction)))
        before = self.surrogate(self.zeros())
        tried = []
        for backtracks in range(MAX_TRIES):
            step = SHRINK**backtracks * full
            tried.append(Candidate(step, float(self.kl(step)), float(self.surrogate(step) - before)))
            if tried[-1].improvement > 0 and tried[-1].kl <= KL_LIMIT:
                return tried
        raise RuntimeError("the line search accepted no step")


def conjugate_gradient(product: Callable[[Tensor], Tensor], target: Tensor) -> Tensor:
    x, residual, direction = torch.zeros_like(target), target, target
    for _ in range(CG_ITERATIONS):
        image, norm = product(direction), residual @ residual
        length = norm / (direction @ image)
        x = x + length * direction
        residual = residual - length * image
        direction = residual + (residual @ residual) / norm * direction
    return x
