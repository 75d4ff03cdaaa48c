"""Times Stable-Baselines3's TRPO or PPO on one workload and prints a JSON line. Start-up is not timed."""

import time
from typing import Any

import numpy as np
from sb3_contrib import TRPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

import workload

w = workload.from_command_line()
envs = make_vec_env(w.env, n_envs=w.envs, seed=w.seed)
if w.normalize:
    envs = VecNormalize(envs, gamma=w.gamma)


def reward_and_episodes() -> tuple[float, int]:
    """Totals so far. The monitors hold them already, so no callback has to slow every step."""
    finished, running = envs.get_attr("episode_returns"), envs.get_attr("rewards")
    return float(sum(map(sum, finished + running))), sum(map(len, finished))


if w.method == "ppo":
    Algorithm: Any = PPO
    settings = {
        "batch_size": w.batch,
        "n_epochs": w.epochs,
        "clip_range": w.clip,
        "max_grad_norm": w.max_gradient_norm,
        "vf_coef": w.critic_weight,
    }
else:
    Algorithm = TRPO
    settings = {
        "batch_size": w.critic_batch,
        "n_critic_updates": w.critic_epochs,
        "target_kl": w.kl_limit,
        "cg_max_steps": w.cg_iterations,
        "cg_damping": w.damping,
    }


class Counting(Algorithm):
    """The library's algorithm unchanged, with counters."""

    iterations = 0
    fisher_products = 0
    unscored = (0.0, 0)

    def hessian_vector_product(self, *arguments: Any, **keywords: Any) -> Tensor:
        self.fisher_products += 1
        return super().hessian_vector_product(*arguments, **keywords)

    def train(self) -> None:
        super().train()
        self.iterations += 1
        if self.iterations == w.iterations - workload.SCORED_ITERATIONS:
            self.unscored = reward_and_episodes()

    def critic_steps(self) -> int:
        """Adam counts its own steps, and each of them moves the critic."""
        return max(int(state["step"]) for state in self.policy.optimizer.state.values())


model = Counting(
    "MlpPolicy",
    envs,
    n_steps=w.steps,
    learning_rate=w.learning_rate,
    gamma=w.gamma,
    gae_lambda=w.gae_lambda,
    policy_kwargs={"net_arch": w.hidden},
    seed=w.seed,
    device="cpu",
    **settings,
)
start = time.perf_counter()
model.learn(w.envs * w.steps * w.iterations)
seconds = time.perf_counter() - start

reward, episodes = (total - unscored for total, unscored in zip(reward_and_episodes(), model.unscored))
if isinstance(envs, VecNormalize):
    envs.training = False
score, _ = evaluate_policy(model, envs, n_eval_episodes=10)
workload.report(
    w,
    seconds=seconds,
    training_return=reward / episodes if episodes else None,
    eval_return=float(np.mean(score)),
    fisher_products=model.fisher_products,
    critic_steps=model.critic_steps(),
)
