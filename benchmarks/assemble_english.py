"""Make the bundled cascade from what build_english.py leaves in --work.

python benchmarks/assemble_english.py

It rounds the students to 8 bits, opens the lexicon, and then trains the agenda's priority and
the cascade's policy, and calibrates the confidences, on sentences that no student has seen.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from english_data import plain_treebank

from parsegym import Parser
from parsegym.agents import Priority, TrainingSettings
from parsegym.agents.scorers.cascade import EFFORTS, FEATURES, CascadePolicy, CascadeScorer
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.training.cascade import Trials, fit_policy, replay, try_networks
from parsegym.agents.training.dataset import Dataset, Example
from parsegym.agents.training.policy_gradient import train_epoch
from parsegym.core.saving import BUNDLED
from parsegym.corpus.trees import collector_paused, load_treebank
from parsegym.engine.weights import weight_vector
from parsegym.envs import Reward
from parsegym.grammar import Grammar
from parsegym.grammar.lexicon import Lexicon

STUDENTS, USUAL, ENSEMBLE = ("small", "medium", "large"), 1, [1, 2]
POP_ALPHA, EPOCHS = 0.003, 6
# For each effort, the brackets that a million multiply-adds must mend to be worth doing.
ALPHAS = [3e-2, 8e-3, 4e-3, 1.2e-3, 9e-4, 6e-4, 3e-4]
LONGEST = 60
LEAST_USES, CLOSED_USES, GUESSED_SHARE = 4, 1000, 0.01
# A word that often has one of the first tags may have the second ones too.
CONVERSIONS = {
    "NN JJ VB VBP": "NN JJ VB VBP",
    "NNS VBZ": "NNS VBZ",
    "VBD VBN": "VBD VBN JJ",
    "VBG": "NN JJ",
    "NNP": "NN JJ VB",
    "NNPS": "NNS NNP",
    "JJ": "RB",
    "RB RP": "RB RP IN JJ",
}


def with_open_lexicon(grammar: Grammar) -> Grammar:
    """The agenda gives a word no tag that the lexicon denies it, and the networks know far more
    words than the treebank does. So rare words join their classes, and the rest get more tags.
    """
    lexicon, old = grammar.lexicon, grammar.lexicon.vocabulary
    tags = {name: symbol for symbol, name in enumerate(grammar.symbols)}
    mass = np.zeros((len(old), len(tags)))
    mass[lexicon.entries, lexicon.symbols] = np.exp(lexicon.logp) * grammar.counts[lexicon.symbols]
    is_often = mass > 0.1 * mass.sum(1, keepdims=True)
    is_often[np.flatnonzero(old.frequency >= CLOSED_USES)] = False
    allowed = mass > 0
    for usual, further in CONVERSIONS.items():
        rows = is_often[:, [tags[tag] for tag in usual.split() if tag in tags]].any(1)
        allowed[np.ix_(rows, [tags[tag] for tag in further.split() if tag in tags])] = True
    entries = {word: entry for entry, word in enumerate(old.words)}
    for entry, word in enumerate(old.words):
        if word != word.lower() and old.frequency[entry] < CLOSED_USES:
            allowed[entry] |= allowed[entries.get(word.lower(), entry)]
            allowed[entry, tags["NNP"]] = True
    mass = np.where(mass > 0, mass, allowed * GUESSED_SHARE * mass.sum(1, keepdims=True))

    is_kept = np.concatenate([old.frequency >= LEAST_USES, np.ones(len(old.classes), bool)])
    rare, words = np.flatnonzero(~is_kept), np.flatnonzero(is_kept[: len(old.words)])
    classes, unigram = old.class_of[rare], np.exp(old.unigram)
    np.add.at(mass, classes, mass[rare] * allowed[classes])
    np.add.at(unigram, classes, unigram[rare])
    vocabulary = replace(
        old,
        words=[old.words[entry] for entry in words],
        frequency=old.frequency[words],
        class_of=old.class_of[words] - np.int32(len(rare)),
        unigram=np.log(unigram[is_kept]),
        best_tag=old.best_tag[is_kept],
    )
    mass = mass[is_kept]
    entry, symbol = np.nonzero(mass)
    logp = np.log(mass[entry, symbol] / mass.sum(0)[symbol])
    return replace(grammar, lexicon=Lexicon.from_rules(vocabulary, entry, symbol, logp))


def trained_priority(grammar: Grammar, start: Priority, trees: list) -> Priority:
    """By policy gradient. A cascade's networks do not learn from it."""
    examples, reward = [Example(tree, grammar) for tree in trees], Reward(alpha=POP_ALPHA)
    dev = Dataset(AgendaSearch(grammar, start), examples[::5], reward)
    del examples[::5]
    settings, priority, optimizer = TrainingSettings(epochs=EPOCHS), start, {}
    print("The supervised start:", dev.evaluate(weight_vector(start.weights)), flush=True)
    for number in range(1, EPOCHS + 1):
        state = number, priority, optimizer, lambda *_: None
        priority = train_epoch(grammar, examples, reward, settings, 0, *state)
        print(f"Epoch {number}:", dev.evaluate(weight_vector(priority.weights)), flush=True)
    return priority


def describe(trials: Trials, policy: CascadePolicy) -> None:
    for effort in EFFORTS:
        network, has_run = replay(trials, policy.at(effort))
        matched, gold, test = trials.counts[np.arange(len(network)), network].sum(0)
        shares = trials.words @ has_run / trials.words.sum()
        cost = (
            shares @ trials.costs
            - (trials.words * has_run[:, -1]) @ has_run @ trials.reused / trials.words.sum()
        )
        print(
            f"Effort {effort:2}: F1 {200 * matched / (gold + test):.2f} at a cost of "
            f"{cost:.2f}; the networks run on {shares.round(2)} of the words"
        )


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--work", type=Path, default=Path("out/english"))
    flags.add_argument("--out", type=Path, default=BUNDLED["english"])
    flags.add_argument("--suffix", default="model", help="`latest` takes unfinished students")
    options = flags.parse_args()
    students = [Parser.load(options.work / f"{name}.{options.suffix}") for name in STUDENTS]
    grammar = with_open_lexicon(students[0].grammar())
    networks = [student.priority.scorer.quantized() for student in students]
    blank = np.zeros((len(EFFORTS), len(networks) + 1, len(networks) + 1, len(FEATURES)))
    scorer = CascadeScorer(networks, CascadePolicy(np.array(ALPHAS), blank), USUAL, ENSEMBLE)
    priority = replace(students[USUAL].priority, scorer=scorer)

    gold = load_treebank(options.work / "held_out.ptb", LONGEST)
    dev = plain_treebank("craft:dev", LONGEST) + plain_treebank("masc:dev", LONGEST)
    trees = gold + dev
    priority = replace(priority, weights=trained_priority(grammar, priority, trees).weights)
    trials = try_networks(grammar, priority, scorer.levels, trees)
    policy = fit_policy(trials, ALPHAS)
    describe(trials, policy)

    origin = {"treebank": "craft:train and masc:train", "alpha": POP_ALPHA, "trees": len(trees)}
    priority = replace(priority, scorer=replace(scorer, policy=policy), origin=origin)
    Parser(grammar, priority).calibrated(plain_treebank("masc:dev") + gold).save(options.out)
    print(f"Saved {options.out}: {options.out.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with collector_paused():
        main()
