"""The definition in `SpanTables`, written out."""

import numpy as np


def span_scores(tables, lengths, sentence, start, end, labels):
    first = sum(n + 1 for n in lengths[:sentence])
    i, j, z = first + start, first + end, np.zeros(labels)
    row = sum(n * (n + 1) for n in lengths[:sentence]) + start * (lengths[sentence] + 1) + end
    width = min(end - start, len(tables.width) - 1)
    for table, at in zip(tables[:3] + tables[-1:], (i, j, width, row), strict=True):
        z += table[at] if len(table) else 0
    if len(tables.output):
        hidden = np.maximum(tables.left[i] + tables.right[j], 0)
        z[: tables.output.shape[1]] += hidden @ tables.output
    return z
