"""The parts of TRPO's step that read the same in PyTorch and JAX. None reads from the device."""

from argparse import Namespace
from collections.abc import Callable
from typing import TypeAlias

from operations import Array

State: TypeAlias = tuple[Array, Array, Array, Array]  # solution, residual, direction, squared residual

BACKTRACK_RATIO = 0.8
TRIES = 10


def standardize(advantage: Array) -> Array:
    return (advantage - advantage.mean()) / (advantage.std() + 1e-8)


def python_loop(start: int, end: int, body: Callable[[int, State], State], state: State) -> State:
    for index in range(start, end):
        state = body(index, state)
    return state


def full_step(
    w: Namespace, fisher: Callable[[Array], Array], g: Array, loop: Callable[..., State] = python_loop
) -> Array:
    """x · √(2δ / xᵀFx), where x ≈ F⁻¹g by conjugate gradient, and F is damped."""

    def conjugate(_: int, state: State) -> State:
        x, residual, direction, norm = state
        product = fisher(direction) + w.damping * direction
        length = norm / (direction @ product + 1e-20)
        residual = residual - length * product
        new_norm = residual @ residual
        return x + length * direction, residual, residual + new_norm / (norm + 1e-20) * direction, new_norm

    x, residual, _, _ = loop(0, w.cg_iterations, conjugate, (0 * g, g, g, g @ g))
    return x * (2 * w.kl_limit / (x @ (g - residual))) ** 0.5
