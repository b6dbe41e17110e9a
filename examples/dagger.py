"""DAgger and then policy gradient on AgendaScore-v0, with only Gymnasium and PyTorch.

python examples/dagger.py --train craft:train --dev craft:dev

A BiLSTM reads each sentence once, and gives every item the log-odds that the oracle would keep it.
DAgger fits those in the states that the agent itself reaches, from new batches and earlier ones.
Policy gradient then learns, from the reward alone, what to drop and when to stop.
"""

import argparse
import random
from dataclasses import asdict, dataclass

import gymnasium
import torch
from torch import nn


@dataclass
class Settings:
    train: str = "sample:train"
    dev: str = "sample:dev"
    model: str = ""  # by default, the grammar of the training trees
    alpha: float = 0.001
    epochs: int = 1
    replays: int = 3  # of earlier batches for each new one, since playing costs more than learning
    updates: int = 100  # of policy gradient
    envs: int = 32
    hidden: int = 96
    learning_rate: float = 4e-3
    seed: int = 0


class Agent(nn.Module):
    def __init__(self, env, hidden):
        super().__init__()
        self.word = nn.Embedding(len(env.word_vocabulary), 64)
        self.tag = nn.Embedding(len(env.label_vocabulary), 32)
        self.lstm = nn.LSTM(96, hidden, num_layers=2, bidirectional=True, batch_first=True)
        self.boundary = nn.Linear(4 * hidden, 2 * hidden)
        self.width = nn.Parameter(torch.zeros(env.observation_space["words"].shape[0] + 1, hidden))
        self.label = nn.Parameter(0.1 * torch.randn(len(env.label_vocabulary), hidden))
        self.symbol = nn.Parameter(torch.zeros(len(env.symbol_vocabulary), hidden))
        self.feature = nn.Linear(env.observation_space["features"].shape[1], hidden + 1)
        # The log-odds below which it drops an item, and below which it would rather stop.
        self.thresholds = nn.Parameter(torch.tensor([-8.0, -2.0]))
        nn.init.normal_(self.word.weight, std=0.3)
        self.encoded = None

    def encode(self, seen):
        """(sentences, boundaries, 2, hidden), for sentences that are all of one length."""
        words, tags = (torch.as_tensor(seen[key]) for key in ("words", "tags"))
        length = int(words[0].count_nonzero())
        tokens = torch.cat([self.word(words[:, :length]), self.tag(tags[:, :length])], 2)
        states = self.lstm(nn.functional.dropout(tokens, 0.1, self.training))[0]
        states = nn.functional.pad(states, (0, 0, 1, 1))
        return self.boundary(torch.cat([states[:, :-1], states[:, 1:]], 2)).unflatten(2, (2, -1))

    def score(self, encoded, sentence, items, features):
        label, symbol, start, _, end, _, _ = items.long().unbind(1)
        first, sides = sentence * encoded.shape[1], encoded.flatten(0, 2)
        own = self.feature(features)
        units = own[:, 1:] + self.width.index_select(0, end - start)
        units = units + sides.index_select(0, 2 * (first + start))
        units = units + sides.index_select(0, 2 * (first + end) + 1)
        output = self.label.index_select(0, label) + self.symbol.index_select(0, symbol)
        return (units.relu() * output).sum(1) + own[:, 0]

    def act(self, encoded, seen, thresholds):
        """The actions; and for the items on show, their places, inputs and scores."""
        places = sentence, _ = seen["action_mask"][:, :-1].nonzero()
        inputs = [
            *map(torch.from_numpy, (sentence, seen["items"][places], seen["features"][places]))
        ]
        scores = self.score(encoded, *inputs)
        actions = torch.zeros(seen["action_mask"].shape).numpy()
        is_kept = scores > thresholds[:, 0][inputs[0]]
        actions[places] = torch.where(is_kept, (scores / 50).tanh(), -1.0)
        actions[:, -1] = (thresholds[:, 1] / 50).tanh()
        return actions, places, inputs, scores

    def reset(self):
        self.encoded = None

    @torch.no_grad()
    def forward(self, seen):
        """One environment's action, so that `parsegym.eval.evaluate` can take the agent too."""
        seen = {key: values[None] for key, values in seen.items()}
        if self.encoded is None:
            self.encoded = self.encode(seen)
        return self.act(self.encoded, seen, self.thresholds[None])[0][0]


def batches(envs, size):
    """Every sentence, in shuffled batches of one length. Repeats fill a length's last batch."""
    env = envs.envs[0]
    lengths, found = torch.as_tensor(env.sentence_lengths), []
    for length in range(1, env.observation_space["words"].shape[0] + 1):
        if len(indices := (lengths == length).nonzero()[:, 0]):
            indices = indices[torch.randperm(len(indices))]
            found += [part[torch.arange(size) % len(part)] for part in indices.split(size)]
    return [found[k] for k in torch.randperm(len(found))]


@torch.no_grad()
def play(agent, envs, indices, thresholds, delta=None):
    """An episode in each environment. Returns each one's return, F1 and pops, and with a δ,
    a lesson: the sentences, every item that was shown, and the oracle's verdict on it.
    """
    seen, _ = envs.reset(options={"index": indices.tolist()})
    sentences, steps = {key: seen[key] for key in ("words", "tags")}, []
    encoded, results = agent.eval().encode(seen), torch.zeros(3, envs.num_envs).numpy()
    while True:
        actions, places, inputs, scores = agent.act(encoded, seen, thresholds)
        if delta is not None:
            best = envs.oracle_action()
            steps.append([*inputs, torch.from_numpy(best[places] > 0), scores])
            is_forced = (torch.rand(envs.num_envs) < delta).numpy()
            actions[is_forced] = best[is_forced]
        seen, rewards, terminated, _, info = envs.step(actions)
        results[0] += rewards
        if "f1" in info:
            results[1:] += info["f1"], info["pops"]
        seen["action_mask"][terminated] = 0  # what an ended episode still shows is not scored
        if terminated.all():
            rows = useful(*map(torch.cat, zip(*steps, strict=True))) if steps else None
            return torch.from_numpy(results), [sentences, rows]


def useful(sentence, items, features, is_gold, scores):
    """Without the items that are plainly wrong, which have next to no gradient."""
    is_kept = is_gold | (scores > -7)
    return [values[is_kept] for values in (sentence, items, features, is_gold)]


def dagger(agent, envs, settings):
    plan = [batch for _ in range(settings.epochs) for batch in batches(envs, envs.num_envs)]
    optimizer = torch.optim.Adam(agent.parameters(), betas=(0.9, 0.98), fused=True)
    thresholds, lessons = agent.thresholds.detach().expand(envs.num_envs, 2), []
    for number, indices in enumerate(plan):
        remaining = 1 - number / len(plan)
        delta = remaining**2
        optimizer.param_groups[0]["lr"] = settings.learning_rate * min(1, 1.5 * remaining)
        results, newest = play(agent, envs, indices, thresholds, delta)
        lessons.append(newest)
        for lesson in (newest, *random.choices(lessons, k=settings.replays)):
            sentences, (*inputs, is_gold) = lesson
            scores = agent.score(agent.train().encode(sentences), *inputs)
            losses = nn.functional.softplus(torch.where(is_gold, -scores, scores))
            optimizer.zero_grad()
            (losses.sum() / (20 * envs.num_envs)).backward()
            optimizer.step()
            if len(scores) > 300 * envs.num_envs:  # from when the agent still doubted everything
                lesson[1] = useful(*inputs, is_gold, scores)
        if number % 50 == 0:
            print(f"batch {number} of {len(plan)}: δ {delta:.2f}, F1 {results[1].mean():.3f}")


def policy_gradient(agent, envs, settings):
    """REINFORCE. An episode draws its thresholds once, and its twin, which draws the opposite noise
    on the same sentence, is its baseline. Noise on every priority would drown the signal.
    """
    optimizer, plan = torch.optim.Adam([agent.thresholds], 0.1), []
    for _ in range(settings.updates):
        plan = plan or batches(envs, envs.num_envs // 2)
        policy = torch.distributions.Normal(agent.thresholds, 1.5)
        drawn = policy.sample([envs.num_envs // 2])
        drawn = torch.cat([drawn, 2 * agent.thresholds.detach() - drawn])
        returns = play(agent, envs, plan.pop().repeat(2), drawn)[0][0]
        advantages = returns - returns.roll(envs.num_envs // 2)
        optimizer.zero_grad()
        (-policy.log_prob(drawn).sum(1) * advantages).mean().backward()
        optimizer.step()


def report(stage, agent, envs):
    results = {}
    for indices in batches(envs, envs.num_envs):
        found = play(agent, envs, indices, agent.thresholds.expand(envs.num_envs, 2))[0]
        results |= dict(zip(indices.tolist(), found.T, strict=True))
    reward, f1, pops = torch.stack([*results.values()]).mean(0)
    print(f"{stage}: reward {reward:.4f}, mean F1 {100 * f1:.1f}, {pops:.0f} pops a sentence")


def train(settings):
    torch.manual_seed(settings.seed)
    random.seed(settings.seed)
    keywords = {"alpha": settings.alpha, "forget": 2, "autoreset_mode": "Disabled"}
    name, count = "parsegym:AgendaScore-v0", settings.envs
    envs = gymnasium.make_vec(
        name, count, treebank=settings.train, model=settings.model or None, budget=10, **keywords
    )
    env = envs.envs[0]
    dev = gymnasium.make_vec(name, count, treebank=settings.dev, model=env.grammar, **keywords)
    agent = Agent(env, settings.hidden)
    dagger(agent, envs, settings)
    report("After DAgger", agent, dev)
    policy_gradient(agent, envs, settings)
    report("After policy gradient", agent, dev)
    return agent


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for field, default in asdict(Settings()).items():
        options.add_argument(f"--{field.replace('_', '-')}", type=type(default), default=default)
    train(Settings(**vars(options.parse_args())))
