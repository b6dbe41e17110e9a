"""What `Parser` offers besides one tree: the figures of docs/parsing.md.

python benchmarks/parser_features.py confidence kbest text brackets function_tags threads pipe
"""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from nltk.tokenize.treebank import TreebankWordDetokenizer
from shared import trees

from parsegym import Parser
from parsegym.agents.parser.confidence import Calibration
from parsegym.agents.parser.parser import open_model
from parsegym.corpus import Conventions
from parsegym.corpus.brackets import Matches, match, phrases
from parsegym.corpus.trees import load_treebank, words_of

TEST = "masc:test"


def batches(size: int = 256) -> list[list[list[str]]]:
    sentences = [*map(words_of, trees(TEST))]
    return [sentences[first : first + size] for first in range(0, len(sentences), size)]


def seconds(jobs: dict[str, Callable[[Any], Any]], parts: Sequence[Any], repeats: int = 2) -> dict:
    """CPU time, with the jobs taking turns on each part."""
    least = np.full((len(jobs), len(parts)), np.inf)
    for _ in range(repeats):
        for column, part in enumerate(parts):
            for row, job in enumerate(jobs.values()):
                start = time.process_time()
                job(part)
                least[row, column] = min(least[row, column], time.process_time() - start)
    return dict(zip(jobs, least.sum(1), strict=True))


def f1(matches: Sequence[Matches]) -> float:
    return 100 * Matches(*np.sum(matches, 0)).f1


def calibration_error(pairs: list[tuple[Any, bool]], bins: int = 15) -> float:
    confidence, right = np.array(pairs, float).T
    return np.abs(np.bincount((bins * confidence).astype(int), confidence - right)).sum() / len(
        right
    )


def confidence(english: Parser) -> None:
    plain = Parser.load(open_model(english)._replace(calibration=Calibration()))
    for name, golds in ((TEST, trees(TEST)), ("gum:test", trees("gum:test"))):
        wanted = [{span for span in phrases(tree) if span[0] != "TOP"} for tree in golds]
        for kind, parser in (("calibrated", english), ("uncalibrated", plain)):
            of_phrases, of_trees = [], []
            for found, right in zip(parser.analyse(map(words_of, golds)), wanted, strict=True):
                spans = {(one.label, one.start, one.end): one.confidence for one in found.phrases}
                of_phrases += [(probability, span in right) for span, probability in spans.items()]
                of_trees.append((found.confidence, spans.keys() == right))
            errors = calibration_error(of_phrases), calibration_error(of_trees)
            print(f"{name}, {kind}: error {errors[0]:.3f} for phrases, {errors[1]:.3f} for trees")


def kbest(english: Parser) -> None:
    lists = [found for part in batches() for found in english.kbest_sents(part, 10)]
    scored = [
        [match(each.tree, gold) for each in found]
        for found, gold in zip(lists, trees(TEST), strict=True)
    ]
    best = [max(own, key=lambda matches: matches.f1) for own in scored]
    print(f"F1 {f1([own[0] for own in scored]):.1f} for the first, {f1(best):.1f} for the best")
    del lists
    jobs: dict[str, Callable[[Any], Any]] = {
        "analyse": english.analyse,
        "kbest_sents": lambda part: english.kbest_sents(part, 10),
        "parse_one": lambda part: [*map(english.parse_one, part)],
        "kbest": lambda part: [english.kbest(words, 10) for words in part],
    }
    spent = seconds(jobs, batches()[::3])
    print({name: f"{each / spent['analyse']:.2f}" for name, each in spent.items()}, "times analyse")


def text(english: Parser) -> None:
    join, parts = TreebankWordDetokenizer().detokenize, []
    for part in batches():
        raw = " ".join(map(join, part))
        parts.append((raw, [found.words for found in english.parse_text(raw)]))

    def read(part: Any, *names: str) -> list[Any]:
        found = (one for analysis in english.parse_text(part[0]) for one in analysis.phrases)
        return [getattr(one, name) for one in found for name in names]

    offsets = "label", "start_char", "end_char"
    jobs: dict[str, Callable[[Any], Any]] = {
        "tokens to trees": lambda part: english.analyse(part[1]),
        "text to phrases": lambda part: read(part, *offsets),
        "with confidence": lambda part: read(part, *offsets, "confidence"),
    }
    words = sum(len(words) for _, sentences in parts for words in sentences)
    for name, spent in seconds(jobs, parts).items():
        print(f"{name}: {words / spent:,.0f} words a second")


def brackets(english: Parser) -> None:
    golds, grammar = trees(TEST, 30)[::4], english.grammar()
    sentences, known = (
        [*map(words_of, golds)],
        set(grammar.labels[: grammar.phrase_count]) - {"TOP"},
    )
    gold = [[(i, j, label) for label, i, j in phrases(tree) if label in known] for tree in golds]
    own = [[(p.start, p.end, p.label) for p in each.phrases] for each in english.analyse(sentences)]
    for search in ("learned", "astar"):
        parser = english.with_search(search)
        for name, given in (("none", None), ("its own", own), ("gold", gold)):
            found = parser.analyse(sentences, brackets=given)
            pops, pushes = np.mean([each[3:] for each in found], 0)
            accuracy = f1([match(each.tree, tree) for each, tree in zip(found, golds, strict=True)])
            print(f"{search}, {name}: F1 {accuracy:.1f}, {pops:,.1f} pops, {pushes:,.1f} pushes")


def function_tags(english: Parser) -> None:
    """As is usual, they are scored on the phrases that are right."""
    start = time.process_time()
    parser = english.with_function_tags("masc:train")
    print(f"trained in {time.process_time() - start:.0f} s")
    golds, counts = load_treebank(TEST, conventions=Conventions(function_marks="")), Counter[str]()
    for found, gold in zip(parser.analyse(map(words_of, golds)), golds, strict=True):
        wanted = {}
        for whole, i, j in phrases(gold):
            label, *tags = whole.replace("=", "-").split("-")
            wanted[label, i, j] = {tag for tag in tags if not tag.isdecimal()}
        for one in found.phrases:
            if (right := wanted.get((one.label, one.start, one.end))) is not None:
                have = set(one.function_tags)
                counts.update(matched=len(have & right), gold=len(right), test=len(have))
    spent = seconds({"plain": english.analyse, "tagged": parser.analyse}, batches()[::3])
    cost = spent["tagged"] / spent["plain"]
    print(f"F1 {f1([Matches(**counts)]):.1f}, in {cost:.2f} times the time")


def threads(english: Parser) -> None:
    """In wall-clock time, so it needs two idle cores."""
    parts, spent = batches(), {1: [], 2: []}
    with ThreadPoolExecutor(2) as pool:
        is_same = [*pool.map(english.analyse, batches())] == [*map(english.analyse, batches())]
    for _ in range(4):
        for count, times in spent.items():
            with ThreadPoolExecutor(count) as pool:
                start = time.perf_counter()
                sum(pool.map(lambda part: len(english.analyse(part)), parts))
                times.append(time.perf_counter() - start)
    gain = min(spent[1]) / min(spent[2])
    print(f"two threads are {gain:.2f} times as fast as one; the same trees: {is_same}")
    print({count: np.round(times, 2).tolist() for count, times in spent.items()}, "seconds")


def pipe(_: Parser) -> None:
    """One line at a time, from writing it to reading its tree. The first waits for the start."""
    command, waits = [sys.executable, "-m", "parsegym", "parse"], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for tree in trees(TEST)[::5]:
            start = time.perf_counter()
            process.stdin.write(f"{' '.join(words_of(tree))}\n".encode())
            process.stdin.flush()
            process.stdout.readline()
            waits.append(1e3 * (time.perf_counter() - start))
    median, high, most = np.percentile(waits[1:], [50, 99, 100])
    print(f"a line is answered in {median:.1f} ms; 99% in {high:.1f}, and all in {most:.1f}")


if __name__ == "__main__":
    for chosen in sys.argv[1:]:
        globals()[chosen](Parser.load("english"))
