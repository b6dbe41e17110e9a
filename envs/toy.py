"""A generated treebank of arithmetic, such as `2 + 3 * 4 ^ 2`.

Its grammar has one rule for all operators, so it cannot tell a right bracketing from a wrong one.
An agent can, by learning their precedence and that they group to the left.
"""

import random

from nltk import Tree

_PRECEDENCE = {"+": 0, "-": 0, "*": 1, "/": 1, "^": 2}
_OPERATORS, _DIGITS = "+-*/^^", "123456789"
_OPERANDS = range(3, 7)


def arithmetic(count: int) -> list[Tree]:
    """The same distinct expressions every time: `random()` is stable across Python's versions."""
    draw, found = random.Random(0).random, dict[str, None]()
    while len(found) < count:
        operands = _OPERANDS[int(draw() * len(_OPERANDS))]
        pools = [_DIGITS, _OPERATORS] * operands
        found["".join(pool[int(draw() * len(pool))] for pool in pools[:-1])] = None
    return [Tree("TOP", [_expression(text)]) for text in found]


def _expression(text: str) -> Tree:
    if len(text) == 1:
        return Tree("N", [text])
    last = min(range(len(text) - 2, 0, -2), key=lambda place: _PRECEDENCE[text[place]])
    operator = Tree("OP", [text[last]])
    return Tree("E", [_expression(text[:last]), operator, _expression(text[last + 1 :])])
