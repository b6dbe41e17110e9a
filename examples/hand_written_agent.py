"""An agent is a function from observation to action. This one goes on a curve."""

import gymnasium

from parsegym.envs import CANDIDATE_FEATURES
from parsegym.eval import curve

USED = [CANDIDATE_FEATURES.index(name) for name in ("inside", "previous_tag", "next_tag")]


def agent(observation):
    """Stop as soon as possible. Until then, pop what best fits the tags on either side."""
    mask = observation["action_mask"]
    if mask[-1]:
        return len(mask) - 1
    scores = observation["candidates"][:, USED] @ [1.0, 0.5, 0.5]
    return scores[mask[:-1] == 1].argmax()


env = gymnasium.make("parsegym:AgendaParse-v0", treebank="sample:train")
drawn = curve({"my agent": agent}, "sample:dev", env=env, baselines=["ucs", "fom"])
drawn.save("out/my-agent")
for name, point in drawn.points:
    print(f"{name} {point.setting}: F1 {point.quality:.1f} in {point.total('pops'):,} pops")
