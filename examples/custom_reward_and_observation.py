"""A reward is a function of the result. An observation is an object with a `space`."""

import gymnasium
import numpy as np

from parsegym.agents import train
from parsegym.eval import evaluate


def exact_match(tree, gold, costs):
    return (tree == gold) - 0.0005 * costs.pops


class Widths:
    """Each candidate's share of the sentence; 0 for an empty place in the window."""

    space = gymnasium.spaces.Box(0, 1, (8,))

    def __call__(self, episode, default):
        widths = np.zeros(8, np.float32)
        for place, item in enumerate(episode.candidates()):
            widths[place] = (item.end - item.start) / len(episode.words)
        return widths


env = gymnasium.make(
    "parsegym:AgendaParse-v0",
    treebank="sample:train",
    window=8,
    reward=exact_match,
    observation=Widths(),
)
widths, _ = env.reset(seed=0)
has_ended = False
while not has_ended:
    can_stop = env.unwrapped.action_masks()[-1]
    widths, reward, has_ended, _, info = env.step(8 if can_stop else widths.argmax())
print(f"Widest first earns {reward:.3f} with {info['tree'].pformat(margin=500)}")

# The built-in trainer takes the same reward.
print(evaluate(train("sample:train", env.unwrapped.grammar, reward=exact_match), "sample:dev"))
