"""Times a TRPO whose whole training loop is one XLA program, and prints a JSON line.

This is the fastest baseline that runs on a CPU: gymnax environments, Gauss-Newton Fisher products
on one linearisation, no Python in the loop. Compilation is timed apart. Time limits count as
terminations, which spares it the work of valuing the state that an episode was cut at.
"""

import sys
import time
from itertools import pairwise
from typing import Any, TypeAlias

import gymnax
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

import workload

Layers: TypeAlias = list[tuple[Array, Array]]
Head: TypeAlias = tuple[Array, Array]  # means or logits, and log σ
Critic: TypeAlias = tuple[Layers, Any]  # with Adam's moments
Worlds: TypeAlias = tuple[Array, Any]  # observations, and gymnax's states
Transitions: TypeAlias = tuple[Array, Array, Array, Array]  # observations, actions, rewards, endings
Solver: TypeAlias = tuple[Array, Array, Array, Array]  # solution, residual, direction, squared residual
Learner: TypeAlias = tuple[Array, Critic, Worlds]

w = workload.from_command_line()
env, physics = gymnax.make(w.env)
space = env.action_space(physics)
discrete = hasattr(space, "n")
outputs = space.n if discrete else space.shape[0]
inputs = env.observation_space(physics).shape[0]
rows = w.envs * w.steps
adam = optax.adam(w.learning_rate)
if w.normalize:
    sys.exit("this driver cannot normalise observations or returns")
if (inputs, outputs) != (w.inputs, w.outputs):
    sys.exit(f"{w.env} has {inputs} inputs and {outputs} outputs, but the workload says otherwise")


def init(key: Array, sizes: list[int], last_gain: float) -> Layers:
    gains = [2**0.5] * (len(sizes) - 2) + [last_gain]
    layers = zip(jax.random.split(key, len(gains)), gains, pairwise(sizes))
    return [
        (jax.nn.initializers.orthogonal(gain)(k, shape), jnp.zeros(shape[1])) for k, gain, shape in layers
    ]


def mlp(layers: Layers, x: Array) -> Array:
    for weight, bias in layers[:-1]:
        x = jnp.tanh(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


policy_key, critic_key, reset_key, run_key = jax.random.split(jax.random.key(w.seed), 4)
theta0, unflatten = ravel_pytree((init(policy_key, [inputs, *w.hidden, outputs], 0.01), jnp.zeros(outputs)))
critic0 = init(critic_key, [inputs, *w.hidden, 1], 1.0)


def head(theta: Array, observations: Array) -> Head:
    layers, log_std = unflatten(theta)
    return mlp(layers, observations), log_std


def sample(key: Array, out: Array, log_std: Array) -> Array:
    if discrete:
        return jax.random.categorical(key, out)
    return out + jnp.exp(log_std) * jax.random.normal(key, out.shape)


def log_prob(actions: Array, out: Array, log_std: Array) -> Array:
    if discrete:
        return jnp.take_along_axis(jax.nn.log_softmax(out), actions[:, None], 1)[:, 0]
    return (-0.5 * ((actions - out) * jnp.exp(-log_std)) ** 2 - log_std).sum(1)


def mean_kl(old: Head, new: Head) -> Array:
    if discrete:
        p, q = jax.nn.log_softmax(old[0]), jax.nn.log_softmax(new[0])
        return (jnp.exp(p) * (p - q)).sum(1).mean()
    spread = jnp.exp(2 * old[1]) + (old[0] - new[0]) ** 2
    return (new[1] - old[1] + 0.5 * spread * jnp.exp(-2 * new[1]) - 0.5).sum(1).mean()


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


def trust_region_step(theta: Array, observations: Array, actions: Array, advantage: Array) -> Array:
    old, push = jax.linearize(lambda t: head(t, observations), theta)
    pull = jax.linear_transpose(push, theta)
    _, metric = jax.linearize(jax.grad(lambda new: mean_kl(old, new)), old)
    old_log_prob = log_prob(actions, *old)

    def fisher(v: Array) -> Array:
        return pull(metric(push(v)))[0] + w.damping * v

    def surrogate(new: Head) -> Array:
        return (jnp.exp(log_prob(actions, *new) - old_log_prob) * advantage).mean()

    def conjugate(_: int, state: Solver) -> Solver:
        x, residual, direction, norm = state
        product = fisher(direction)
        length = norm / (direction @ product + 1e-20)
        residual = residual - length * product
        new_norm = residual @ residual
        return x + length * direction, residual, residual + new_norm / (norm + 1e-20) * direction, new_norm

    before, slope = jax.value_and_grad(surrogate)(old)
    g = pull(slope)[0]
    s, residual, _, _ = lax.fori_loop(0, w.cg_iterations, conjugate, (jnp.zeros_like(g), g, g, g @ g))
    full = s * jnp.sqrt(2 * w.kl_limit / (s @ (g - residual)))

    def attempt(state: tuple[Any, Any]) -> tuple[Any, Any]:
        tries, _ = state
        new = head(theta + 0.8**tries * full, observations)
        return tries + 1, (mean_kl(old, new) <= w.kl_limit) & (surrogate(new) > before)

    tries, accepted = lax.while_loop(lambda state: (state[0] < 10) & ~state[1], attempt, (0, False))
    return jnp.where(accepted, theta + 0.8 ** (tries - 1) * full, theta)


def fit_critic(critic: Critic, observations: Array, targets: Array, key: Array) -> Critic:
    def descend(critic: Critic, batch: Array) -> tuple[Critic, None]:
        layers, moments = critic
        slope = jax.grad(lambda c: ((mlp(c, observations[batch])[:, 0] - targets[batch]) ** 2).mean())(layers)
        change, moments = adam.update(slope, moments)
        return (optax.apply_updates(layers, change), moments), None

    order = jax.vmap(lambda k: jax.random.permutation(k, rows))(jax.random.split(key, w.critic_epochs))
    return lax.scan(descend, critic, order.reshape(-1, w.critic_batch))[0]


def iterate(state: Learner, key: Array) -> tuple[Learner, tuple[Array, Array]]:
    theta, critic, worlds = state
    collect_key, shuffle_key = jax.random.split(key)
    worlds, (observations, actions, rewards, done) = collect(theta, worlds, collect_key)
    observations = observations.reshape(rows, -1)
    values = mlp(critic[0], observations).reshape(w.steps, w.envs)
    advantage = advantages(values, mlp(critic[0], worlds[0])[:, 0], rewards, done).reshape(rows)
    scaled = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    theta = trust_region_step(theta, observations, actions.reshape(rows, *actions.shape[2:]), scaled)
    critic = fit_critic(critic, observations, advantage + values.reshape(rows), shuffle_key)
    return (theta, critic, worlds), (rewards.sum(), done.sum())


def train(key: Array) -> tuple[Array, Array]:
    worlds = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, w.envs), physics)
    start: Learner = (theta0, (critic0, adam.init(critic0)), worlds)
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
