"""Stock PPO sets the priority's weights, and the engine does the popping. Needs parsegym[sb3]."""

import gymnasium
from stable_baselines3 import PPO

from parsegym.eval import evaluate

env = gymnasium.make("parsegym:AgendaPriority-v0", treebank="sample:train", alpha=0.03)
settings = {"n_steps": 256, "n_epochs": 4, "gamma": 1, "policy_kwargs": {"log_std_init": -1}}
model = PPO("MlpPolicy", env, learning_rate=0.002, seed=0, **settings)
print("Before:", evaluate(model, "sample:dev"))
print("After:", evaluate(model.learn(3_000), "sample:dev"))
