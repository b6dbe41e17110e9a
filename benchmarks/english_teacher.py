"""The F1 and speed of the teacher that build_english.py leaves in --work.

python benchmarks/english_teacher.py

Its encoder multiplies in 8 bits, as it does when it labels. Times are CPU times on one core.
"""

import argparse
import time
from pathlib import Path

import torch
from assemble_english import with_open_lexicon
from english_data import plain_treebank
from english_vectors import int8_encoder

from parsegym import Parser
from parsegym.agents.scorers.neural.examples import IndexedSentences
from parsegym.eval import score
from parsegym.eval.timing import timed


@torch.no_grad()
def load_teacher(work: Path) -> Parser:
    saved = Parser.load(work / "teacher.model")
    sample = IndexedSentences.of([t.leaves() for t in plain_treebank(work / "held_out.ptb", 40)])
    int8_encoder(saved.priority.scorer._learning().network.encoder.pretrained, sample)
    return Parser(with_open_lexicon(saved.grammar()), saved.priority)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--work", type=Path, default=Path("out/english"))
    names = ["craft:dev", "craft:test", "masc:test", "gum:test"]
    flags.add_argument("treebanks", nargs="*", default=names)
    options = flags.parse_args()
    torch.set_num_threads(1)
    teacher = load_teacher(options.work)
    teacher.analyse([["Ready"]])
    print("| Treebank, up to 40 words | F1 | Words a second |\n" + "|---" * 3 + "|")
    for name in options.treebanks:
        trees = plain_treebank(name, 40)
        sentences = [tree.leaves() for tree in trees]
        found, seconds = timed(teacher.analyse, sentences, time.process_time)
        f1, words = score(trees, [each.tree for each in found]).f1, sum(map(len, sentences))
        print(f"| `{name}` | {f1:.2f} | {words / seconds:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
