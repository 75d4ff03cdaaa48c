"""TRPO's step and the critic's fit, as pure functions for JAX to compile. `w` holds the settings."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

import perceptron
import solver
from operations import Head

Critic: TypeAlias = tuple[list[Array], Any]  # its layers, and Adam's moments
Search: TypeAlias = tuple[Any, Any, Any, Any]  # tries, whether the last passed, its improvement and its KL


def trust_region_step(
    w: Namespace,
    head: Callable[[Array], Head],
    log_prob: Callable[[Head], Array],
    mean_kl: Callable[[Head, Head], Array],
    theta: Array,
    advantage: Array,
) -> tuple[Array, Any, Any]:
    """The new θ, the improvement and the KL. Products are JᵀMJv, on one linearisation."""
    old, push = jax.linearize(head, theta)
    pull = jax.linear_transpose(push, theta)
    _, metric = jax.linearize(jax.grad(lambda new: mean_kl(old, new)), old)
    old_log_prob, advantage = log_prob(old), solver.standardize(advantage)

    def surrogate(new: Head) -> Array:
        return (jnp.exp(log_prob(new) - old_log_prob) * advantage).mean()

    before, slope = jax.value_and_grad(surrogate)(old)
    full = solver.full_step(w, lambda v: pull(metric(push(v)))[0], pull(slope)[0], lax.fori_loop)

    def attempt(search: Search) -> Search:
        new = head(theta + solver.BACKTRACK_RATIO ** search[0] * full)
        improvement, kl = surrogate(new) - before, mean_kl(old, new)
        return search[0] + 1, (kl <= w.kl_limit) & (improvement > 0), improvement, kl

    tries, accepted, improvement, kl = lax.while_loop(
        lambda search: (search[0] < solver.TRIES) & ~search[1], attempt, (0, False, 0.0, 0.0)
    )
    moved = theta + solver.BACKTRACK_RATIO ** (tries - 1) * full
    return jnp.where(accepted, moved, theta), accepted * improvement, accepted * kl


def new_critic(w: Namespace, layers: list[Any]) -> Critic:
    layers = jax.device_put(layers)
    return layers, optax.adam(w.learning_rate).init(layers)


def values(layers: list[Array], observations: Array) -> Array:
    return perceptron.forward(jnp.tanh, layers, observations)[:, 0]


def fit_critic(w: Namespace, critic: Critic, observations: Array, targets: Array, key: Array) -> Critic:
    def descend(critic: Critic, batch: Array) -> tuple[Critic, None]:
        layers, moments = critic
        slope = jax.grad(lambda c: ((values(c, observations[batch]) - targets[batch]) ** 2).mean())(layers)
        change, moments = optax.adam(w.learning_rate).update(slope, moments)
        return (optax.apply_updates(layers, change), moments), None

    keys = jax.random.split(key, w.critic_epochs)
    order = jax.vmap(lambda k: jax.random.permutation(k, len(targets)))(keys)
    return lax.scan(descend, critic, order.reshape(-1, w.critic_batch))[0]
