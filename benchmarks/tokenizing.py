"""Sentence and token F1 on a treebank's words joined back into text, and speed, beside NLTK.

python benchmarks/tokenizing.py [masc:dev]

Sentences are joined by spaces, five to a paragraph, so a sentence with no closing punctuation is
lost to every splitter. Punkt is trained on the train split's text, and also run untrained.
"""

import gc
import re
import sys
import time
from itertools import pairwise

from nltk.tokenize import NLTKWordTokenizer, TreebankWordTokenizer
from nltk.tokenize.punkt import PunktSentenceTokenizer, PunktTrainer

from parsegym.corpus import read_tagged
from parsegym.corpus.raw import tokens
from parsegym.corpus.raw.sentences import tokenize

PARAGRAPH = 5
# The treebank's spellings, and MASC's own stand-ins for characters.
SPELLINGS = {
    "-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}",
    "<bracket>": "[", "<$$bracket>": "]", "<curly>": "{", "<$$curly>": "}", "$$": "/",
    "``": '"', "''": '"', "RSQUO": "'",
}  # fmt: skip
SPELLING = re.compile("|".join(map(re.escape, SPELLINGS)))
NOTE = re.compile(r"\{[A-Z]+:.*\}|<[A-Za-z_/]+>")
JOINS_LEFT = re.compile(r"[.,;:%)\]}]|[!?]+|\.{2,}|'(s|re|ve|ll|d|m)?|n't", re.IGNORECASE)
FUSED = {("gon", "na"), ("wan", "na"), ("got", "ta")}


def joined(source, split_hyphens):
    """The text, and the spans of its sentences and tokens."""
    text, sentences, words, is_quoting = [], [], [], False
    size = 0
    for sentence in read_tagged(source):
        pairs = [(SPELLING.sub(lambda m: SPELLINGS[m[0]], word), tag) for word, tag in sentence]
        pairs = [(word.strip(), tag) for word, tag in pairs if not NOTE.fullmatch(word)]
        first, before, holds, is_hyphen = len(words), "", False, False
        for at, (word, tag) in enumerate(pair for pair in pairs if pair[0]):
            if word == '"':  # MASC's tags seldom say which side a quote is on
                is_last = tag == "''" or at == len(pairs) - 1
                is_quoting = tag == "``" or at == 0 or not (is_last or is_quoting)
            opens = word in "([{$#" or tag == "``" or (word == '"' and is_quoting)
            was_hyphen, is_hyphen = is_hyphen, tag == "HYPH" or word == "/"
            closes = not opens and (word == '"' or JOINS_LEFT.fullmatch(word))
            if len(words) == first:
                gap = " " if len(sentences) % PARAGRAPH else "\n\n"
            else:
                gap = "" if holds or closes or is_hyphen or (before, word) in FUSED else " "
            start, size = size + len(gap), size + len(gap) + len(word)
            if not split_hyphens and len(words) > first and (is_hyphen or was_hyphen):
                start = words.pop()[0]
            text += gap, word
            words.append((start, size))
            before, holds = word, opens or is_hyphen
        if len(words) > first:
            sentences.append((words[first][0], size))
    return "".join(text), set(sentences), set(words)


def ours(text, split_hyphens):
    tokens._split_cached.cache_clear()
    found = tokenize(text, split_hyphens=split_hyphens)
    return [list(zip(sentence.starts, sentence.ends, strict=True)) for sentence in found]


def with_nltk(punkt, splitter, text):
    found = []
    breaks = [0, *(gap.end() for gap in re.finditer("\n\n", text)), len(text)]
    for first, last in pairwise(breaks):
        for start, end in punkt.span_tokenize(text[first:last]):
            at, spans = first + start, []
            for word in splitter.tokenize(text[at : first + end]):
                while text[at].isspace():
                    at += 1
                size = 1 if text[at] == '"' else len(word)
                spans.append((at, at + size))
                at += size
            found.append(spans)
    return found


def f1(found, gold):
    return 200 * len(found & gold) / (len(found) + len(gold))


def main(source="masc:dev"):
    trainer = PunktTrainer()
    trainer.train(joined(source.split(":")[0] + ":train", True)[0])
    trained = PunktSentenceTokenizer(trainer.get_params())
    peers = {
        "trained Punkt, NLTKWordTokenizer": (trained, NLTKWordTokenizer()),
        "trained Punkt, TreebankWordTokenizer": (trained, TreebankWordTokenizer()),
        "untrained Punkt, NLTKWordTokenizer": (PunktSentenceTokenizer(), NLTKWordTokenizer()),
    }
    # NLTK does not split at hyphens, so the second table puts the gold tokens in its convention.
    for split_hyphens in (True, False):
        text, sentences, words = joined(source, split_hyphens)
        gc.freeze()  # or the collector's walks over the gold spans would be timed
        print(f"{source}, hyphens {'split' if split_hyphens else 'kept'}: {len(words):,} tokens")
        for name in ("parsegym", *peers):
            began = time.process_time()
            found = with_nltk(*peers[name], text) if name in peers else ours(text, split_hyphens)
            speed = len(words) / (time.process_time() - began)
            by_sentence = f1({(spans[0][0], spans[-1][1]) for spans in found if spans}, sentences)
            by_token = f1({span for spans in found for span in spans}, words)
            scores = f"sentence F1 {by_sentence:.2f}  token F1 {by_token:.2f}"
            print(f"  {name:38}{scores}  {speed:9,.0f} tokens a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
