"""A subclass of `Reward`. Environments pay its `speed` step by step, and the rest at the end."""

import math

import gymnasium

from parsegym.agents import TrainingSettings, train
from parsegym.envs import Reward
from parsegym.eval import evaluate


class Deadline(Reward):
    """The first two pops a word are free, and then each costs more than the last."""

    def speed(self, costs):
        return -(max(costs.pops / costs.words - 2, 0) ** 1.5)


reward = Deadline(alpha=0.002)
env = gymnasium.make("parsegym:AgendaParse-v0", treebank="sample:train", reward=reward)
seen, _ = env.reset(seed=0)
paid, has_ended = [], False
while not has_ended:
    seen, step_reward, has_ended, _, info = env.step(32 if seen["action_mask"][32] else 0)
    paid.append(step_reward)
print(f"{sum(each < 0 for each in paid)} of {len(paid)} steps were charged")
print(f"The return is {math.fsum(paid):.3f}, with an F1 of {info['f1']:.3f}")

settings = TrainingSettings(epochs=2)
parser = train("sample:train", env.unwrapped.grammar, reward=reward, settings=settings)
print(evaluate(parser, "sample:dev"))
