"""Writing labels beside a plot's points without covering other labels, points or lines."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

# Without these, a dollar sign in a user's name would be typeset as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_DIRECTIONS = ((1, -1), (-1, 1), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1))
_GAP = 6  # points
_STEP_AWAY = 11
_LINE_HEIGHT = 10


class Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: str
    strong: bool  # placed first, in bold, and further away if need be


def shorten(text: str, width: int = 36) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def place_labels(panel: Axes, labels: list[Label]) -> None:
    """Give each label the free place beside its point that crosses fewest lines, or no place."""
    pixels = panel.figure.dpi / 72
    anchors = [panel.transData.transform((label.x, label.y)) for label in labels]
    taken = [Bbox([anchor, anchor]).padded(3.5 * pixels) for anchor in anchors]
    ink = _line_pixels(panel)
    for label, anchor in sorted(zip(labels, anchors, strict=True), key=lambda it: not it[0].strong):
        if not label.text:
            continue
        note = _write(panel, label, "center")
        half = np.array(note.get_window_extent().size) / 2
        places: list[Any] = []
        for away in (0, _STEP_AWAY) if label.strong else (0,):
            for direction in np.array(_DIRECTIONS):
                offset = direction * (half + (_GAP / np.hypot(*direction) + away) * pixels)
                box = Bbox([anchor + offset - half, anchor + offset + half])
                inside = panel.bbox.contains(*box.min) and panel.bbox.contains(*box.max)
                if inside and not box.count_overlaps(taken):
                    places.append((away, box.count_contains(ink), len(places), offset, box))
        if places:
            *_, offset, box = min(places)
            note.xyann = tuple(offset / pixels)
            taken.append(box.padded(pixels))
        else:
            note.remove()


def stack_labels(panel: Axes, labels: list[Label]) -> None:
    """Put labels to the right of their lines' ends, in the same order, nudged apart."""
    pixels = panel.figure.dpi / 72
    ceiling = np.inf
    for label in sorted(labels, key=lambda label: -label.y):
        height = panel.transData.transform((label.x, label.y))[1] / pixels
        if label.text:
            ceiling = min(height, ceiling - _LINE_HEIGHT)
            short = label._replace(text=shorten(label.text, 13))
            _write(panel, short, "left").xyann = (_GAP, ceiling - height)


def _write(panel: Axes, label: Label, alignment: str) -> Annotation:
    return panel.annotate(
        shorten(label.text, 44),
        (label.x, label.y),
        (0, 0),
        textcoords="offset points",
        color=label.colour,
        fontsize=9 if label.strong else 7.5,
        fontweight="bold" if label.strong else "normal",
        ha=alignment,
        va="center",
        annotation_clip=False,
        **PLAIN_TEXT,
    )


def _line_pixels(panel: Axes) -> np.ndarray:
    """(points, 2): places along the panel's solid lines."""
    along = [np.empty((0, 2))]
    for line in panel.get_lines():
        if line.get_linestyle() == "-":
            corners = line.get_transform().transform(line.get_xydata())
            along.append(np.linspace(corners[:-1], corners[1:], 40).reshape(-1, 2))
    return np.concatenate(along)
