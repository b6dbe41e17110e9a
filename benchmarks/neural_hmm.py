"""Train a neural HMM of 2,048 states on ud/en with randomized sums, and evaluate it exactly.

python benchmarks/neural_hmm.py
"""

import math
import time
from collections import Counter

import numpy as np
import torch
from tagging_tables import corpus, words_of
from torch import nn

from parsegym import dp

STATES, WIDTH, EPOCHS, BATCH = 2048, 48, 2, 48
SAMPLERS = {"RDP, 24 + 8 states": (24, 8), "top-K, 32 states": (32, 0)}


class NeuralHMM(nn.Module):
    """Transitions and emissions are softmaxes over dot products. A sentence's last word ends it."""

    def __init__(self, log_unigram):
        super().__init__()
        self.states = nn.Parameter(0.1 * torch.randn(3, STATES, WIDTH))
        self.words = nn.Parameter(torch.randn(len(log_unigram), WIDTH))
        self.bias, self.start = nn.Parameter(log_unigram.clone()), nn.Parameter(torch.zeros(STATES))

    def scores(self, words):
        """Emissions, and the two embeddings whose dot products are log transition probabilities."""
        source, target, emitter = self.states * torch.tensor([1.0, 1.0, 6.0])[:, None, None]
        table = (self.words @ emitter.T + self.bias[:, None]).log_softmax(0)
        emissions = nn.functional.embedding(words, table)
        emissions[:, 0] += self.start.log_softmax(0)
        total = (source @ target.T).logsumexp(1, keepdim=True)
        return emissions, (
            torch.cat([source, -total], 1),
            nn.functional.pad(target, (0, 1), value=1),
        )


def batches(sentences, size):
    ordered = sorted(sentences, key=len)
    groups = [ordered[first : first + size] for first in range(0, len(ordered), size)]
    return [(nn.utils.rnn.pad_sequence(g, batch_first=True), [len(s) for s in g]) for g in groups]


@torch.no_grad()
def exact_perplexity(model, sentences):
    total = 0.0
    for words, lengths in batches(sentences, 200):
        emissions, (source, target) = model.scores(words)
        total += dp.LinearChain(emissions, source @ target.T, lengths).log_partition().sum().item()
    return math.exp(-total / sum(map(len, sentences)))


def main() -> None:
    texts = {
        split: [
            [*(word.lower() for word in words), ""] for words in words_of(corpus("ud/en", split))
        ]
        for split in ("train", "dev", "test")
    }
    common = Counter(word for words in texts["train"] for word in words).most_common(1999)
    ids = {word: index for index, (word, _) in enumerate(common, 1)}
    train, dev, test = (
        [torch.tensor([ids.get(w, 0) for w in s]) for s in text] for text in texts.values()
    )
    log_unigram = torch.cat(train).bincount().float().log().log_softmax(0)
    print(f"Unigram test perplexity: {(-log_unigram[torch.cat(test)].mean()).exp():.1f}")
    print("| Training | Dev perplexity | Test perplexity | Seconds |\n|---|---|---|---|")
    for name, counts in SAMPLERS.items():
        torch.manual_seed(0)
        model, rng, began = NeuralHMM(log_unigram), np.random.default_rng(0), time.process_time()
        optimizer, groups = torch.optim.Adam(model.parameters(), fused=True), batches(train, BATCH)
        order = np.concatenate([rng.permutation(len(groups)) for _ in range(EPOCHS)])
        for step, index in enumerate(order):
            words, lengths = groups[index]
            chain = dp.RandomizedChain(
                *model.scores(words), lengths, sampler=dp.StateSampler(*counts)
            )
            optimizer.param_groups[0]["lr"] = 0.04 * (1 - step / len(order))
            optimizer.zero_grad()
            (-chain.log_partition().sum() / sum(lengths)).backward()
            optimizer.step()
        seconds = time.process_time() - began
        figures = (f"{exact_perplexity(model, part):.1f}" for part in (dev, test))
        print(f"| {name} | {' | '.join(figures)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    main()
