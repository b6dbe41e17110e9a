"""A span scorer of your own, which learns how wide each label tends to be."""

import numpy as np

from parsegym.agents import (
    Parser,
    Priority,
    Saved,
    SpanTables,
    TrainingSettings,
    register_scorer,
    train,
)
from parsegym.eval import evaluate
from parsegym.grammar import induce


class WidthScorer:
    kind = "widths"

    def __init__(self, labels, table):
        self.labels, self.table = labels, table  # (widths, labels)

    def tables(self, sentences):
        return SpanTables(width=self.table)

    def update(self, sentences, spans, gradient):
        _, label, start, end = spans.T
        place = np.minimum(end - start, len(self.table) - 1), label
        np.add.at(self.table, place, 0.01 * gradient.clip(-1, 1))

    def snapshot(self):
        return WidthScorer(self.labels, self.table.copy())

    def to_saved(self):
        return Saved(self.kind, {}, {"table": self.table.copy()})


register_scorer("widths", lambda saved, grammar: WidthScorer(grammar.labels, saved.arrays["table"]))

if __name__ == "__main__":
    grammar = induce("sample:train")
    scorer = WidthScorer(grammar.labels, np.zeros((10, len(grammar.labels)), np.float32))
    start = Parser(grammar, Priority({"inside": 1, "prior": 1, "span": 1, "beam": 8}, scorer))
    trained = train("sample:train", start, priority="widths", settings=TrainingSettings(epochs=2))
    trained.save("out/widths.model")
    print(f"At the start: {evaluate(start, 'sample:dev').pops} pops")
    print(evaluate(Parser.load("out/widths.model"), "sample:dev"))
