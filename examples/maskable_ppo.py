"""MaskablePPO chooses every pop. Needs parsegym[sb3]."""

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.vec_env import VecMonitor

from parsegym.agents.sb3 import AgendaVecEnv, CandidatePolicy, warm_start
from parsegym.eval import evaluate
from parsegym.grammar import induce

grammar = induce("sample:train")
envs = AgendaVecEnv(16, treebank="sample:train", model=grammar)
held_out = VecMonitor(AgendaVecEnv(4, treebank="sample:dev", model=grammar))

model = MaskablePPO(CandidatePolicy, VecMonitor(envs), n_steps=128, batch_size=512, gamma=1, seed=0)
warm_start(model.policy, envs.native.envs[0], episodes=300)
model.learn(8_000, callback=MaskableEvalCallback(held_out, eval_freq=250))
print(evaluate(model, "sample:test"))
