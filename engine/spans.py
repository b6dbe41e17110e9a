"""The tables from which the engine scores a labelled span."""

from typing import NamedTuple

import numpy as np

NO_TABLE = np.zeros((0, 0), np.float32)


class SpanTables(NamedTuple):
    """A batch's span scores, in factored form. All are C-ordered float32; any may be `NO_TABLE`.

    The score z of a label over words[i:j] is the log-odds that the binarized gold tree holds it:

        z = begin[i] + end[j] + width[j - i] + relu(left[i] + right[j]) @ output + dense[i, j]

    Columns are `Grammar.labels`. Tags come last there, and are read only where j - i is 1.
    A sentence of n words has n + 1 boundaries, and sentences follow one another down the rows.
    """

    begin: np.ndarray = NO_TABLE  # (boundaries, labels)
    end: np.ndarray = NO_TABLE  # (boundaries, labels)
    width: np.ndarray = NO_TABLE  # (widths, labels); wider spans take the last row
    left: np.ndarray = NO_TABLE  # (boundaries, hidden)
    right: np.ndarray = NO_TABLE  # (boundaries, hidden)
    output: np.ndarray = NO_TABLE  # (hidden, phrase labels)
    dense: np.ndarray = NO_TABLE  # (sum of n * (n + 1), labels); a sentence's row i * (n + 1) + j
