"""Stock PPO sets the priority's weights, and the engine does the popping. Needs parsegym[sb3]."""

import gymnasium
from stable_baselines3 import PPO

from parsegym.eval import evaluate

env = gymnasium.make("parsegym:AgendaPriority-v0", treebank="sample:train", alpha=0.01)
model = PPO("MlpPolicy", env, n_steps=512, gamma=1, policy_kwargs={"log_std_init": -1}, seed=0)
model.learn(3_000)
print(evaluate(model, "sample:dev"))
