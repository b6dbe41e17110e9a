"""A treebank with conventions of its own, from a file to a saved parser."""

from pathlib import Path

import gymnasium

from parsegym import Parser
from parsegym.agents import train
from parsegym.corpus import Conventions
from parsegym.grammar import induce

treebank = Path("out/german.mrg")
treebank.parent.mkdir(exist_ok=True)
treebank.write_text(
    """
    (VROOT (S (NP-SB (ART Der) (NN Hund)) (VVFIN schläft)) ($. .))
    (VROOT (S (NP-SB (ART Die) (NN Katze)) (VVFIN sieht) (NP-OA (ART den) (NN Hund))) ($. .))
    (VROOT (S (NP-SB (ART Der) (NN Vogel)) (VVFIN singt)) ($. .))
    """,
    encoding="utf-8",
)

# The grammar keeps the conventions, so everything that uses it reads and scores alike.
grammar = induce(treebank, conventions=Conventions(roots="VROOT", punctuation="$. $,"))
train(treebank, grammar).save("out/german.model")
print(Parser.load("out/german.model").parse_one(["Die", "Katze", "singt", "."]))

env = gymnasium.make("parsegym:AgendaParse-v0", treebank=treebank, model="out/german.model")
env.reset(seed=0)
print(env.unwrapped.episode.candidates()[0])
