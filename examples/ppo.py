"""PPO from scratch on AgendaParse-v1, with only Gymnasium and PyTorch.

python examples/ppo.py --env AgendaParse-Toy-v1 --steps 300000

The policy scores every item on show with the same small network, from its features, its labels and
the words at its start, split and end.
"""

import argparse
from collections import deque
from dataclasses import asdict, dataclass

import gymnasium
import torch
from torch import nn


@dataclass
class Settings:
    env: str = "AgendaParse-Toy-v1"
    steps: int = 300_000
    envs: int = 128
    horizon: int = 32
    epochs: int = 2
    minibatch: int = 512
    learning_rate: float = 0.01
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy: float = 0.05  # the bonus at first; it falls to 0
    seed: int = 0


class Agent(nn.Module):
    def __init__(self, env, units=32):
        super().__init__()
        words, labels = len(env.word_vocabulary), len(env.label_vocabulary)
        progress = env.observation_space["progress"].shape[0]
        self.word, self.tag = nn.Embedding(words, 16), nn.Embedding(labels, 16)
        self.boundary = nn.Linear(32, 3 * units)
        self.label = nn.Embedding(labels, units)
        self.feature = nn.Linear(env.observation_space["features"].shape[1], units)
        self.pop_or_drop, self.pass_or_stop = nn.Linear(units, 2), nn.Linear(progress, 2)
        self.critic = nn.Sequential(nn.Linear(units + progress, 64), nn.Tanh(), nn.Linear(64, 1))
        nn.init.normal_(self.word.weight, std=min(1, 10 / words**0.5))
        for layer in (self.pop_or_drop, self.pass_or_stop):
            nn.init.zeros_(layer.weight)

    def forward(self, seen):
        """The policy and the value."""
        items, mask, progress = seen["items"].long(), seen["action_mask"], seen["progress"]
        tokens = nn.functional.pad(self.word(seen["words"]) + self.tag(seen["tags"]), (0, 0, 1, 1))
        roles = self.boundary(torch.cat([tokens[:, :-1], tokens[:, 1:]], 2)).chunk(3, 2)
        units = self.feature(seen["features"]) + self.label(items[..., 0])
        for column, role in zip((2, 3, 4), roles, strict=True):  # start, split and end
            units = units + role.gather(1, items[..., column, None].expand_as(units))
        units = units.relu()
        logits = torch.cat([self.pop_or_drop(units).mT.flatten(1), self.pass_or_stop(progress)], 1)
        policy = torch.distributions.Categorical(
            logits=logits.masked_fill(mask == 0, -1e8), validate_args=False
        )
        shown = mask[:, : items.shape[1], None]
        summary = (units.detach() * shown).sum(1) / shown.sum(1).clamp(min=1)
        return policy, self.critic(torch.cat([summary, progress], 1))[:, 0]


def tensors(seen):
    return {key: torch.from_numpy(values) for key, values in seen.items() if key != "chart"}


def train(settings):
    torch.manual_seed(settings.seed)
    envs = gymnasium.make_vec(f"parsegym:{settings.env}", settings.envs, autoreset_mode="SameStep")
    agent = Agent(envs.envs[0])
    optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5)
    seen, scores = tensors(envs.reset(seed=settings.seed)[0]), deque(maxlen=500)
    rounds = max(1, settings.steps // (settings.envs * settings.horizon))

    for number in range(rounds):
        remaining = 1 - number / rounds
        optimizer.param_groups[0]["lr"] = settings.learning_rate * min(1, 1.5 * remaining)
        bonus = settings.entropy * max(0, 1.25 * remaining - 0.25)

        # Play.
        steps = []
        with torch.no_grad():
            for _ in range(settings.horizon):
                policy, value = agent(seen)
                action = policy.sample()
                following, reward, terminated, _, info = envs.step(action.numpy())
                step = {"action": action, "log_prob": policy.log_prob(action), "value": value}
                step |= tensors({"reward": reward.astype("float32"), "goes_on": ~terminated})
                steps.append(seen | step)
                seen = tensors(following)
                if terminated.any():
                    scores.extend(info["final_info"]["f1"][terminated])
            next_value = agent(seen)[1]

        # Generalized advantage estimation, with no discount.
        advantage = 0.0
        for step in reversed(steps):
            surprise = step["reward"] + step["goes_on"] * next_value - step["value"]
            advantage = surprise + settings.gae_lambda * step["goes_on"] * advantage
            step["advantage"], next_value = advantage, step["value"]
        rollout = {key: torch.cat([step[key] for step in steps]) for key in steps[0]}

        # Learn.
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(rollout["action"])).split(settings.minibatch):
                batch = {key: values[rows] for key, values in rollout.items()}
                policy, value = agent(batch)
                advantage = batch["advantage"]
                value_loss = (value - batch["value"] - advantage).square().mean()
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain = torch.minimum(ratio * advantage, clipped * advantage).mean()
                optimizer.zero_grad()
                (0.5 * value_loss - gain - bonus * policy.entropy().mean()).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
        if number % 10 == 0 or number == rounds - 1:
            print(f"round {number + 1} of {rounds}: mean F1 {100 * sum(scores) / len(scores):.1f}")
    return agent


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for field, default in asdict(Settings()).items():
        options.add_argument(f"--{field.replace('_', '-')}", type=type(default), default=default)
    train(Settings(**vars(options.parse_args())))
