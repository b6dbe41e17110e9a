"""The F1 and speed of the teacher that build_english.py leaves in --work.

python benchmarks/english_teacher.py --device cuda

Its speed on one core is taken on every twentieth sentence, beside the bundled model's.
"""

import argparse
from pathlib import Path

import torch
from assemble_english import with_open_lexicon
from english_data import plain_treebank

from parsegym import Parser
from parsegym.eval import evaluate


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--work", type=Path, default=Path("out/english"))
    flags.add_argument("--device", default="cpu")
    flags.add_argument("--limit", type=int, help="sentences from each treebank, for a trial")
    options = flags.parse_args()
    torch.set_num_threads(1)
    saved = Parser.load(options.work / "teacher.model")
    grammar = with_open_lexicon(saved.grammar())
    on_device = Parser(grammar, saved.priority, device=options.device)
    on_one_core = {"teacher": Parser(grammar, saved.priority), "english": Parser.load("english")}
    print(
        "| Treebank, up to 40 words | Model | Device | F1 | Words a second |\n" + "|---" * 5 + "|"
    )
    for name in ("craft:dev", "craft:test", "masc:test", "gum:test"):
        trees = plain_treebank(name, 40, options.limit)
        runs = [("teacher", options.device, on_device, trees)]
        if name == "masc:test":
            runs += [(model, "one core", each, trees[::20]) for model, each in on_one_core.items()]
        for model, device, parser, some in runs:
            found = evaluate(parser, some)
            speed = found.words / found.seconds
            print(f"| {name} | {model} | {device} | {found.f1:.2f} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
