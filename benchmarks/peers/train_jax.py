"""Times a TRPO whose whole training loop is one XLA program, and prints a JSON line.

This is the fastest baseline that runs on a CPU: gymnax environments, Gauss-Newton Fisher products
on one linearisation, no Python in the loop. Compilation is timed apart. Time limits count as
terminations, which spares it the work of valuing the state that an episode was cut at.
"""

import sys
import time
from functools import partial
from typing import Any, TypeAlias

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

import categorical_policy
import gaussian_policy
import jax_trpo
import operations
import perceptron
import workload
from operations import Head

Worlds: TypeAlias = tuple[Array, Any]  # observations, and gymnax's states
Transitions: TypeAlias = tuple[Array, Array, Array, Array]  # observations, actions, rewards, endings
Learner: TypeAlias = tuple[Array, jax_trpo.Critic, Worlds]

w = workload.from_command_line()
env, physics = gymnax.make(w.env)
space = env.action_space(physics)
discrete = hasattr(space, "n")
outputs = space.n if discrete else space.shape[0]
inputs = env.observation_space(physics).shape[0]
rows = w.envs * w.steps
if w.normalize:
    sys.exit("this driver cannot normalise observations or returns")
if (inputs, outputs) != (w.inputs, w.outputs):
    sys.exit(f"{w.env} has {inputs} inputs and {outputs} outputs, but the workload says otherwise")

ops, rng = operations.of_jax(), np.random.default_rng(w.seed)
reset_key, run_key = jax.random.split(jax.random.key(w.seed))
policy0 = perceptron.orthogonal_layers([inputs, *w.hidden, outputs], 0.01, rng)
theta0, unflatten = ravel_pytree([jnp.zeros(outputs), *policy0])
critic0 = jax_trpo.new_critic(w, perceptron.orthogonal_layers([inputs, *w.hidden, 1], 1.0, rng))


def head(theta: Array, observations: Array) -> Head:
    """Means or logits, and log σ."""
    return gaussian_policy.mlp(ops, unflatten(theta), observations)


def sample(key: Array, out: Array, log_std: Array) -> Array:
    if discrete:
        return jax.random.categorical(key, out)
    return out + jnp.exp(log_std) * jax.random.normal(key, out.shape)


def log_prob(head: Head, actions: Array) -> Array:
    if discrete:
        return jnp.take_along_axis(jax.nn.log_softmax(head[0]), actions[:, None], 1)[:, 0]
    return gaussian_policy.log_prob(ops, head, actions)


def collect(theta: Array, worlds: Worlds, key: Array) -> tuple[Worlds, Transitions]:
    def step(worlds: Worlds, key: Array) -> tuple[Worlds, Transitions]:
        observations, states = worlds
        action_key, step_key = jax.random.split(key)
        actions = sample(action_key, *head(theta, observations))
        advance = jax.vmap(env.step, (0, 0, 0, None))
        following, states, rewards, done, _ = advance(
            jax.random.split(step_key, w.envs), states, actions, physics
        )
        return (following, states), (observations, actions, rewards, done)

    return lax.scan(step, worlds, jax.random.split(key, w.steps))


def advantages(values: Array, last_value: Array, rewards: Array, done: Array) -> Array:
    def back(
        carry: tuple[Array, Array], row: tuple[Array, Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        advantage, following = carry
        value, reward, ended = row
        advantage = reward - value + w.gamma * (1 - ended) * (following + w.gae_lambda * advantage)
        return (advantage, value), advantage

    return lax.scan(back, (jnp.zeros(w.envs), last_value), (values, rewards, done), reverse=True)[1]


def iterate(state: Learner, key: Array) -> tuple[Learner, tuple[Array, Array]]:
    theta, critic, worlds = state
    collect_key, shuffle_key = jax.random.split(key)
    worlds, (observations, actions, rewards, done) = collect(theta, worlds, collect_key)
    observations = observations.reshape(rows, -1)
    actions = actions.reshape(rows, *actions.shape[2:])
    values = jax_trpo.values(critic[0], observations).reshape(w.steps, w.envs)
    advantage = advantages(values, jax_trpo.values(critic[0], worlds[0]), rewards, done).reshape(rows)
    theta, _, _ = jax_trpo.trust_region_step(
        w,
        partial(head, observations=observations),
        partial(log_prob, actions=actions),
        partial(categorical_policy.mean_kl if discrete else gaussian_policy.mean_kl, ops),
        theta,
        advantage,
    )
    critic = jax_trpo.fit_critic(w, critic, observations, advantage + values.reshape(rows), shuffle_key)
    return (theta, critic, worlds), (rewards.sum(), done.sum())


def train(key: Array) -> tuple[Array, Array]:
    worlds = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, w.envs), physics)
    start: Learner = (theta0, critic0, worlds)
    reward, episodes = lax.scan(iterate, start, jax.random.split(key, w.iterations))[1]
    return reward[-workload.SCORED_ITERATIONS :].sum(), episodes[-workload.SCORED_ITERATIONS :].sum()


start = time.perf_counter()
program = jax.jit(train).lower(run_key).compile()
compiled = time.perf_counter()
reward, episodes = map(float, program(run_key))
workload.report(
    w,
    seconds=time.perf_counter() - compiled,
    compile_seconds=compiled - start,
    training_return=reward / episodes if episodes else None,
    # The program's loops have fixed lengths, so these counts are exact.
    fisher_products=w.iterations * w.cg_iterations,
    critic_steps=w.iterations * w.critic_epochs * rows // w.critic_batch,
)
