"""Writing labels beside a plot's points without covering other labels, points or lines."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

# Without these, a dollar sign in a user's name would be typeset as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_DIRECTIONS = np.array([(1, -1), (-1, 1), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1)])
_GAP = 7  # points
_STEPS_AWAY = (0, 10, 20, 32, 48)  # past the first, a line leads to the point
_LINE_HEIGHT = 11
_DARKEST = 0.4  # text is darkened to this lightness


class Label(NamedTuple):
    text: str
    places: list[tuple[float, float]]  # the points that it may stand beside, best first
    colour: str
    strong: bool  # placed first, in bold, and further away if need be


def shorten(text: str, width: int = 36) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def lightness(colour: str) -> float:
    """From 0 to 1, as it prints in grey."""
    return float(np.dot(to_rgb(colour), (0.299, 0.587, 0.114)))


def place_labels(panel: Axes, labels: list[Label]) -> None:
    """Give each label the nearest clear place. A weak one that finds none is left out."""
    pixels = panel.figure.dpi / 72
    points, ink = _drawn(panel)
    taken = [Bbox([point, point]).padded(4.5 * pixels) for point in points]
    for label in sorted(labels, key=lambda label: not label.strong):
        if not (label.text and label.places):
            continue
        note = _write(panel, label, "center")
        half = np.array(note.get_window_extent().size) / 2
        corners = np.array([box.extents for box in taken])
        options: list[Any] = []
        for rank, place in enumerate(label.places):
            anchor = panel.transData.transform(place)
            for away in _STEPS_AWAY if label.strong else (0,):
                for direction in _DIRECTIONS:
                    reach = direction * (_GAP + away) / np.hypot(*direction) * pixels
                    centre = anchor + reach + direction * half
                    low, high = centre - half - pixels, centre + half + pixels
                    is_inside = panel.bbox.contains(*low) and panel.bbox.contains(*high)
                    if not is_inside or _overlaps(corners, low, high):
                        continue
                    crossed = int(((low < ink) & (ink < high)).all(1).sum())
                    # A label that is nearer to another point would be taken for that one's.
                    gaps = np.hypot(*(points - np.clip(points, low, high)).T)
                    is_misleading = gaps.min() < 0.8 * np.hypot(
                        *(anchor - np.clip(anchor, low, high))
                    )
                    if label.strong or not (crossed or is_misleading):
                        cost = 100 * bool(crossed) + crossed + away + 25 * is_misleading + 2 * rank
                        leader = np.linspace(anchor, anchor + reach, 12) if away else ink[:0]
                        cost += 60 * any(_overlaps(corners, at, at) for at in leader[6:])
                        options.append((cost, len(options), place, centre - anchor, leader))
        if not options:
            note.remove()
            continue
        _, _, note.xy, offset, leader = min(options)
        note.xyann = tuple(offset / pixels)
        taken.append(note.get_window_extent().padded(pixels))
        if len(leader):
            ends = panel.transData.inverted().transform(leader[[0, -1]])
            panel.plot(*ends.T, color=note.get_color(), linewidth=0.6, scalex=False, scaley=False)
            ink = np.concatenate([ink, leader])


def _overlaps(corners: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    return bool(((corners[:, :2] < high) & (low < corners[:, 2:])).all(1).any())


def stack_labels(panel: Axes, labels: list[Label]) -> None:
    """Put labels to the right of their lines' ends, in the same order, nudged apart."""
    pixels = panel.figure.dpi / 72
    ceiling = np.inf
    for label in sorted(labels, key=lambda label: -label.places[0][1]):
        height = panel.transData.transform(label.places[0])[1] / pixels
        ceiling = min(height, ceiling - _LINE_HEIGHT)
        short = label._replace(text=shorten(label.text, 16))
        _write(panel, short, "left").xyann = (_GAP, ceiling - height)


def _write(panel: Axes, label: Label, alignment: str) -> Annotation:
    shade = min(1, _DARKEST / max(lightness(label.colour), _DARKEST))
    red, green, blue = (shade * part for part in to_rgb(label.colour))
    return panel.annotate(
        shorten(label.text, 44),
        label.places[0],
        (0, 0),
        textcoords="offset points",
        color=(red, green, blue),
        fontsize=9 if label.strong else 7.5,
        fontweight="bold" if label.strong else "normal",
        ha=alignment,
        va="center",
        annotation_clip=False,
        **PLAIN_TEXT,
    )


def _drawn(panel: Axes) -> tuple[np.ndarray, np.ndarray]:
    """In pixels, each (points, 2): the markers, and places along the lines and error bars."""
    points, along = [np.empty((0, 2))], [np.empty((0, 2))]
    paths = [path for bars in panel.collections for path in bars.get_paths()]
    strokes = [panel.transData.transform(path.vertices) for path in paths]
    for line in panel.get_lines():
        corners = line.get_transform().transform(line.get_xydata())
        points += [corners] if line.get_marker() != "None" else []
        strokes += [corners] if line.get_linestyle() != "None" else []
    for corners in strokes:
        for start, end in pairwise(corners):
            along.append(np.linspace(start, end, 2 + min(int(np.hypot(*(end - start)) / 3), 500)))
    return np.concatenate(points), np.concatenate(along)
