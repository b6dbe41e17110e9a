"""`parsegym inspect`: show what is read from a treebank."""

import json
from typing import Annotated

import typer

from ..core import InputError
from .common.conventions import (
    DropLabels,
    EmptyTags,
    EmptyWords,
    FunctionMarks,
    LemmaMark,
    Roots,
    Terminals,
    conventions_from,
)
from .common.options import Treebank

_COMMONEST = 10
_DRAWN_WORDS = 60


def inspect(
    treebank: Treebank,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    roots: Roots = None,
    empty_tags: EmptyTags = None,
    function_marks: FunctionMarks = None,
    empty_words: EmptyWords = None,
    drop_labels: DropLabels = None,
    terminals: Terminals = None,
    lemma_mark: LemmaMark = None,
) -> None:
    """Show what is read from a treebank: counts, labels, what is dropped, and one tree."""
    from ..corpus import format_tree
    from ..corpus.lines import name_of
    from ..corpus.penn import rooted
    from ..corpus.readers import tree_parts
    from ..corpus.summary import Summary, shares
    from ..corpus.tree_files import format_of, numbered_trees

    conventions = conventions_from(
        roots, empty_tags, function_marks, None, empty_words, drop_labels, terminals, lemma_mark
    )
    summary, formats = Summary(), []
    for part in tree_parts(treebank):
        layout, lines = format_of(part.lines, part.name)
        formats.append(layout)
        for _, tree in numbered_trees(lines, part.name, conventions, summary.dropped):
            summary.add(rooted(tree, conventions))
    if summary.example is None:
        cause = f"the treebank has no trees with words; dropped {summary.changes()}"
        raise InputError(cause, name_of(treebank))
    for label in conventions.drop_labels:
        if not summary.dropped[f"{label} nodes"] and not {"(", ")"} & {*label}:
            typer.echo(f"No node has the label {label}, which --drop-labels names", err=True)
    found, example = summary.to_dict(), format_tree(summary.example)
    if as_json:
        about = {"files": len(formats), "formats": sorted(set(formats)), "example": example}
        typer.echo(json.dumps(found | about))
        return
    lengths = found["lengths"]
    rows = {
        "Files": f"{len(formats):,}, in {' and '.join(sorted(set(formats)))}",
        "Trees": f"{found['trees']:,}",
        "Words": f"{found['words']:,}, of which {found['distinct_words']:,} distinct",
        "Lengths": f"{lengths['shortest']} to {lengths['longest']:,} words, median "
        f"{lengths['median']:g}; {lengths['at_most_40'] / found['trees']:.0%} have at most 40",
        "Root labels": f"{len(summary.roots):,}:  {shares(summary.roots, _COMMONEST)}",
        "Phrase labels": f"{len(summary.labels):,}:  {shares(summary.labels, _COMMONEST)}",
        "Tags": f"{len(summary.tags):,}:  {shares(summary.tags, _COMMONEST)}",
        "Common words": "  ".join(word for word, _ in summary.words.most_common(_COMMONEST)),
        "Dropped": summary.changes(),
    }
    typer.echo("".join(f"{name:15}{value}\n" for name, value in rows.items()))
    is_small = example.count("(") <= 3 * _DRAWN_WORDS  # NLTK's layout recurses
    typer.echo(summary.example.pformat(margin=80) if is_small else f"{example[:400]} ...")
