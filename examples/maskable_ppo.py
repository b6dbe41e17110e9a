"""MaskablePPO learns from scratch what to pop, on the toy task. Needs parsegym[sb3]."""

import argparse

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecMonitor

from parsegym.agents.sb3 import AgendaVecEnv, ItemPolicy
from parsegym.envs import TASKS
from parsegym.eval import evaluate

options = argparse.ArgumentParser(description=__doc__)
options.add_argument("--steps", type=int, default=200_000)
steps = options.parse_args().steps

envs = VecMonitor(AgendaVecEnv(128, "parsegym:AgendaParse-Toy-v1"))
settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 2, "gamma": 1, "stats_window_size": 400}
model = MaskablePPO(ItemPolicy, envs, learning_rate=0.01, seed=0, **settings)
for bonus in (0.05, 0.04, 0.03, 0.02, 0.01, 0.0):
    model.ent_coef = bonus  # with none, it would settle for the first parse that it can make
    model.learn(steps // 6, reset_num_timesteps=False)
    print(f"Mean return {np.mean([episode['r'] for episode in model.ep_info_buffer]):.3f}")
print(evaluate(model, TASKS["toy"].trees("dev")[:100]))
