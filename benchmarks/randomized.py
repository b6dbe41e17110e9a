"""Errors of randomized dynamic programs against top-K, after Fu, Cunningham and Lapata (2022).

python benchmarks/randomized.py synthetic | peaked | grammar
"""

import ctypes
import math
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from shared import grammar, trees

from parsegym import dp
from parsegym.grammar.bounds import Posteriors

RANGES = (10, 20, 30)  # of the emissions, from dense to long-tailed
SHARES = [("Top-K", share) for share in (0.01, 0.1, 0.2, 0.5)]
SHARES += [("RDP", share) for share in (0.01, 0.1, 0.2)]


def cost(work):
    """The result, the CPU seconds, and the peak megabytes above what was in use before."""

    def megabytes(field):
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    idle, began = megabytes("VmRSS:"), time.process_time()
    return work(), time.process_time() - began, megabytes("VmHWM:") - idle


def rescaled(scores, size):
    low, high = scores.aminmax(dim=-1, keepdim=True)
    return (scores - low) / (high - low) * size


def sampler(method, slots, proposal):
    top = slots if method == "Top-K" else slots // 2
    return dp.StateSampler(top, slots - top, proposal)


def chain_problem(states):
    vectors, words = torch.rand(states, 50), torch.rand(10, 50)
    low, high = (vectors @ vectors.T).aminmax()
    vectors = vectors * (10 / (high - low)).sqrt()  # centring would only add a constant to log Z
    emissions = torch.stack([rescaled(words @ vectors.T, size) for size in RANGES])
    return emissions, vectors


def synthetic() -> None:
    print("| N | Method | Chain log Z | Tree log Z | Chain entropy | Bias | Variance | ms | MB |")
    print("|---" * 9 + "|")
    for states, length, size in ((2000, 15, 100), (10_000, 5, 50)):
        emissions, vectors = chain_problem(states)
        labels = torch.rand(states, size).sum(1)
        spans = torch.stack([rescaled(labels, each) for each in RANGES])[:, None, None]
        spans = spans.expand(-1, length, length + 1, -1)

        def exact(emissions=emissions, vectors=vectors):
            return dp.LinearChain(emissions, vectors @ vectors.T)

        want = torch.stack(
            [exact().log_partition(), dp.SpanTree(spans).log_partition(), exact().entropy()]
        )
        _, seconds, megabytes = cost(lambda e=emissions: exact(e[:1]).log_partition())
        print(f"| {states} | exact | | | | | | {1e3 * seconds:.0f} | {megabytes:.0f} |")
        for method, share in SHARES:
            slots = round(share * states)

            def chain(rows, method=method, slots=slots, vectors=vectors):
                return dp.RandomizedChain(
                    rows, (vectors, vectors), sampler=sampler(method, slots, "mixed")
                )

            tree_proposal = "local" if method == "Top-K" else "uniform"  # as in the paper
            draws = 1 if method == "Top-K" else min(100, max(5, 10_000 // slots))
            errors = torch.empty(draws, 3, len(RANGES))
            for draw, k in np.ndindex(draws, len(RANGES)):
                drawn = chain(emissions[k : k + 1])
                tree = dp.RandomizedSpanTree(
                    spans[k : k + 1], sampler=sampler(method, slots, tree_proposal)
                )
                have = torch.cat([drawn.log_partition(), tree.log_partition(), drawn.entropy()])
                errors[draw, :, k] = have - want[:, k]
            _, seconds, megabytes = cost(lambda e=emissions: chain(e[:1]).log_partition())
            squares = (
                " / ".join(f"{e:.3g}" for e in row) for row in errors.square().mean(0).tolist()
            )
            dense = errors[:, 0, 0]
            print(
                f"| {states} | {method} {share:.0%} | {' | '.join(squares)} | {dense.mean():.3f} "
                f"| {dense.var(correction=0):.4f} | {1e3 * seconds:.0f} | {megabytes:.1f} |",
                flush=True,
            )


def rivals(slots, top, proposal="local"):
    return {
        "Top-K": dp.StateSampler(slots, 0, proposal),
        "With replacement": dp.StateSampler(top, slots - top, proposal),
        "Without": dp.StateSampler(0, slots, proposal, replacement=False),
    }


def peaked() -> None:
    """Mean squared errors of log Z at equal K, over 30 draws."""
    states, slots = 2000, 20
    emissions, vectors = chain_problem(states)
    labels = torch.rand(states, 100).sum(1)
    spans = torch.stack([rescaled(labels, size) for size in RANGES])[:, None, None]
    spans = spans.expand(-1, 5, 6, -1)
    chain = partial(dp.RandomizedChain, emissions, (vectors, vectors))
    chain_z = dp.LinearChain(emissions, vectors @ vectors.T).log_partition()
    problems = [("Chain", each, chain, chain_z) for each in ("local", "mixed", "product")]
    tree_z = dp.SpanTree(spans).log_partition()
    problems.append(("Span tree", "local", partial(dp.RandomizedSpanTree, spans), tree_z))
    print(f"| | Proposal | {' | '.join(rivals(slots, 0))} |\n" + "|---" * 5 + "|")
    for name, proposal, estimate, want in problems:
        cells = []
        for chooser in rivals(slots, slots // 2, proposal).values():
            draws = range(30 if chooser.sampled else 1)
            have = torch.stack([estimate(sampler=chooser).log_partition() for _ in draws])
            cells.append(" / ".join(f"{e:.2g}" for e in (have - want).square().mean(0).tolist()))
        print(f"| {name} | {proposal} | {' | '.join(cells)} |", flush=True)


def latent_grammar() -> None:
    """Unary chains are folded into the rules below them, so that each span draws only once."""
    latent = grammar("5")
    size, posteriors = len(latent.symbols), Posteriors(latent)
    unary = np.zeros((size, size))
    unary[*latent.unary.T] = np.exp(latent.unary_logp)
    chains = np.eye(size)
    for _ in range(7):  # a sum of powers keeps its zeros, which an inverse would fill with noise
        chains, unary = chains + chains @ unary, unary @ unary
    pairs, pair_of = np.unique(latent.binary[:, 1:], axis=0, return_inverse=True)
    weights = np.zeros((size, len(pairs) + 1))
    weights[latent.binary[:, 0], pair_of] = np.exp(latent.binary_logp)
    table, pair_at = torch.tensor(chains @ weights).log().float(), torch.full((size, size), -1)
    pair_at[*pairs.T] = torch.arange(len(pairs))
    roots = torch.zeros(size).log().index_fill(0, torch.tensor(latent.start), 0)
    shares = np.log(latent.counts / np.bincount(latent.label_of, latent.counts)[latent.label_of])

    def rules(parent, left, right):
        children = pair_at[left[..., :, None], right[..., None, :]]
        return table[parent[..., None, None], children[..., None, :, :]]

    problems = []
    for words in [tree.leaves() for tree in trees("craft:dev", 10) if len(tree.leaves()) >= 6][
        ::10
    ]:
        axioms, n = latent.axioms(words), len(words)
        lexical = np.zeros((n, size))
        lexical[np.repeat(np.arange(n), np.diff(axioms.offsets)), axioms.symbols] = np.exp(
            axioms.logp
        )
        terminals = torch.tensor(lexical @ chains.T).log().float()[None]
        coarse = next(posteriors.sums([axioms]))[1].log_posteriors(posteriors.rules.longest)
        guide = torch.tensor(coarse[..., latent.label_of] + shares).float()[None]
        # Over one word, the word itself says how a label divides among its symbols.
        own = np.exp(shares) * (lexical @ chains.T)
        totals = own @ (latent.label_of[:, None] == latent.label_of)
        posterior = np.exp(coarse[np.arange(n), np.arange(n) + 1][:, latent.label_of])
        leaves = torch.tensor(posterior * own / totals.clip(1e-300)).log().float()
        guide[0, np.arange(n), np.arange(n) + 1] = leaves
        problems.append((words, terminals, guide))
    latent.log_probability(problems[0][0])
    want, seconds, _ = cost(lambda: [latent.log_probability(words) for words, _, _ in problems])
    print(f"{len(problems)} sentences of 6 to 10 words; exact: {1e3 * seconds / len(want):.1f} ms")
    print("| Method | K | No parse, % | Median error | 10% to 90% | ms |\n" + "|---" * 6 + "|")
    runs = [
        (slots, *rival) for slots in (16, 32) for rival in rivals(slots, 3 * slots // 4).items()
    ]
    for slots, method, chooser in runs:
        draws = 3 if chooser.sampled else 1
        have, seconds, _ = cost(
            lambda chooser=chooser, draws=draws: [
                dp.RandomizedPCFG(terminals, rules, roots, sampler=chooser, guide=guide)
                .log_partition()
                .item()
                for _, terminals, guide in problems * draws
            ]
        )
        errors = np.array(have) - want * draws
        low, middle, high = np.quantile(errors, [0.1, 0.5, 0.9], method="nearest")
        print(
            f"| {method} | {slots} | {100 * np.mean(errors == -math.inf):.0f} | {middle:.2f} "
            f"| {low:.2f} to {high:.2f} | {1e3 * seconds / len(have):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with torch.no_grad():
        {"synthetic": synthetic, "peaked": peaked, "grammar": latent_grammar}[sys.argv[1]]()
