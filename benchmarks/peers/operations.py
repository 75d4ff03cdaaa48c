"""Each library's own functions under shared names, so that a policy is written once and runs on both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

Array: TypeAlias = Any  # NumPy's, PyTorch's or JAX's
Head: TypeAlias = Sequence[Array]  # a distribution's parameters

LAYER_NORM_EPSILON = 1e-5


@dataclass
class Operations:
    exp: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    gelu: Callable[[Array], Array]
    log_softmax: Callable[[Array], Array]
    layer_norm: Callable[[Array, Array, Array], Array]
    # Along the last axis.
    concatenate: Callable[[list[Array]], Array]
    # (images, weight, bias, stride, whether the channels of the first two are last)
    convolve: Callable[[Array, Array, Array, int, bool], Array]
    # (inputs by time, first state, weights, whether in one piece) ↦ each step's new state
    gru: Callable[[Array, Array, Sequence[Array], bool], Array]


@dataclass
class Policy:
    """A policy on its batch. Where there are several ways to compute one, each is a `Policy`."""

    theta: list[Array]
    inputs: list[Array]
    # (operations, θ, *inputs)
    head: Callable[..., Head]
    mean_kl: Callable[[Operations, Head, Head], Array]


def gru_step(library: Any, sigmoid: Callable[[Array], Array], gates: Sequence[Array], state: Array) -> Array:
    """The new state, from the input's three shares of the gates and then the state's."""
    reset, update = sigmoid(gates[0] + gates[3]), sigmoid(gates[1] + gates[4])
    new = library.tanh(gates[2] + reset * gates[5])
    return new + update * (state - new)


def of_torch() -> Operations:
    import torch
    from torch.nn import functional

    def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
        return functional.layer_norm(x, gamma.shape, gamma, beta, LAYER_NORM_EPSILON)

    def convolve(x: Array, weight: Array, bias: Array, stride: int, last: bool) -> Array:
        if not last:
            return functional.conv2d(x, weight, bias, stride)
        # These views are PyTorch's `channels_last` format, so nothing moves.
        x = functional.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), bias, stride)
        return x.permute(0, 2, 3, 1)

    def gru(x: Array, state: Array, weights: Sequence[Array], whole: bool) -> Array:
        """In one piece it is the operator behind `nn.GRU`."""
        if whole:
            return torch.gru(x, state[None], list(weights), True, 1, 0.0, False, False, False)[0]
        states = []
        for given in functional.linear(x, *weights[::2]).unbind():
            own = functional.linear(state, *weights[1::2])
            state = gru_step(torch, torch.sigmoid, given.chunk(3, 1) + own.chunk(3, 1), state)
            states.append(state)
        return torch.stack(states)

    log_softmax, concatenate = partial(torch.log_softmax, dim=-1), partial(torch.cat, dim=-1)
    return Operations(
        torch.exp,
        torch.tanh,
        torch.relu,
        functional.gelu,
        log_softmax,
        layer_norm,
        concatenate,
        convolve,
        gru,
    )


def of_jax() -> Operations:
    import jax
    import jax.numpy as jnp

    def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
        centred = x - x.mean(1, keepdims=True)
        return (
            centred * jax.lax.rsqrt((centred**2).mean(1, keepdims=True) + LAYER_NORM_EPSILON) * gamma + beta
        )

    def convolve(x: Array, weight: Array, bias: Array, stride: int, last: bool) -> Array:
        axes = ("NHWC", "OHWI", "NHWC") if last else ("NCHW", "OIHW", "NCHW")
        x = jax.lax.conv_general_dilated(x, weight, (stride, stride), "VALID", dimension_numbers=axes)
        return x + (bias if last else bias[:, None, None])

    def gru(x: Array, state: Array, weights: Sequence[Array], whole: bool) -> Array:
        """In one piece the scan is unrolled."""
        input_weight, state_weight, input_bias, state_bias = weights
        state_weight = state_weight.T

        def step(state: Array, given: Array) -> tuple[Array, Array]:
            gates = jnp.split(given, 3, 1) + jnp.split(state @ state_weight + state_bias, 3, 1)
            state = gru_step(jnp, jax.nn.sigmoid, gates, state)
            return state, state

        return jax.lax.scan(step, state, x @ input_weight.T + input_bias, unroll=whole)[1]

    gelu, concatenate = partial(jax.nn.gelu, approximate=False), partial(jnp.concatenate, axis=-1)
    return Operations(
        jnp.exp, jnp.tanh, jax.nn.relu, gelu, jax.nn.log_softmax, layer_norm, concatenate, convolve, gru
    )
