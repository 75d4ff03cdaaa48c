"""Trains the installed package on Gymnasium's CartPole, and prints its return as `trpo train` does."""

import json

import gymnasium

import trpo

EPISODES = 5

model = trpo.TRPO(lambda: gymnasium.make("CartPole-v1")).learn(20_000, progress_bar=False)
env = gymnasium.make("CartPole-v1")
total = 0.0
for seed in range(EPISODES):
    observation, _ = env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        action, _ = model.predict(observation, deterministic=True)
        observation, reward, terminated, truncated, _ = env.step(action)
        total += float(reward)
print(json.dumps({"eval_return": total / EPISODES}))
