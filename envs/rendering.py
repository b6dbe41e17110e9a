"""Pictures of a parse under way: the chart, the agenda and the gold spans."""

from collections import Counter
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from nltk import Tree

from ..corpus.brackets import phrases
from ..corpus.penn import ROOT
from ..grammar import Grammar
from .episode import Episode, Item

if TYPE_CHECKING:
    from PIL import ImageFont

_LISTED = 12
_WIDTH, _HEIGHT, _CHART, _MARGIN = 800, 512, 560, 16
_INK, _EMPTY, _WAITING = "#222222", "#eeeeee", "#fde3b8"


class Scene(NamedTuple):
    words: list[str]
    popped: Counter[tuple[int, int]]
    waiting: set[tuple[int, int]]
    gold: set[tuple[int, int]]
    last: Item | None
    lines: list[str]  # the costs, then the best of the agenda

    @classmethod
    def of(cls, episode: Episode, gold: Tree | None, grammar: Grammar) -> "Scene":
        chart, agenda, costs = episode.chart(), episode.agenda(), episode.costs
        brackets = {each for each in phrases(gold) if each[0] != ROOT} if gold else set()
        parse = f"parse {episode.logprob:.1f}" if episode.has_parse else "no parse yet"
        lines = [f"{costs.pops} pops, {costs.pushes} pushes", parse, f"agenda of {len(agenda)}:"]
        for item in agenda[:_LISTED]:
            mark = " gold" * ((item.label, item.start, item.end) in brackets)
            span = f"{item.start}:{item.end}"
            lines.append(f"{item.priority:7.2f}  {_visible(item.symbol)} {span}{mark}")
        return cls(
            [_visible(word) for word in episode.words],
            Counter((item.start, item.end) for item in chart),
            {(item.start, item.end) for item in agenda},
            {(start, end) for _, start, end in brackets},
            chart[-1] if chart else None,
            lines,
        )


def _visible(text: str) -> str:
    """A word must not be able to send commands to a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def as_text(scene: Scene) -> str:
    """A row for each first word, and a column for each last: pops, or `.` if items only wait."""
    rows = []
    for start, word in enumerate(scene.words):
        cells = []
        for end in range(start + 1, len(scene.words) + 1):
            pops = scene.popped[start, end]
            text = str(min(pops, 99)) if pops else "." if (start, end) in scene.waiting else "_"
            cells.append(f"[{text:>2}]" if (start, end) in scene.gold else f" {text:>2} ")
        rows.append(f"{start:>3} {word[:12]:<12} {'    ' * start}{''.join(cells)}".rstrip())
    return "\n".join([*rows, "pops by span; . waiting, _ untouched, [ ] gold", *scene.lines, ""])


@cache
def _font() -> "ImageFont.FreeTypeFont":
    from pathlib import Path

    from matplotlib import get_data_path
    from PIL import ImageFont

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf"), 12)


def as_image(scene: Scene) -> np.ndarray:
    """uint8 (512, 800, 3), whatever the sentence, so that frames join into a video."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen, font, length = ImageDraw.Draw(image), _font(), len(scene.words)
    across, up = min(90, (_CHART - 2 * _MARGIN) / length), min(48, (_HEIGHT - 130) / length)
    floor = _HEIGHT - 110
    last = scene.last and (scene.last.start, scene.last.end)
    do_words_fit = max(map(font.getlength, scene.words)) < across - 4
    for start, word in enumerate(scene.words):
        for end in range(start + 1, length + 1):
            x, y = _MARGIN + (start + end - 1) / 2 * across, floor - (end - start) * up
            span, box = (start, end), (x, y, x + max(across - 2, 0), y + max(up - 2, 0))
            idle = _WAITING if span in scene.waiting else _EMPTY
            fill = _blue(scene.popped[span]) if scene.popped[span] else idle
            _draw_cell(pen, box, fill, span in scene.gold, span == last)
        middle = round(_MARGIN + (start + 0.5) * across)
        if do_words_fit:
            pen.text((middle - 1, floor + 4), word, _INK, font, "ma")
        else:
            label = Image.new("RGB", (100, 14), "white")
            ImageDraw.Draw(label).text((0, 0), word[:14], _INK, font)
            image.paste(label.rotate(-90, expand=True), (middle - 8, floor + 4))
    pen.multiline_text((_CHART, _MARGIN), "\n".join(line[:32] for line in scene.lines), _INK, font)
    legend = {
        "popped; darker for more": (_blue(1), False, False),
        "waiting": (_WAITING, False, False),
        "gold span": (_EMPTY, True, False),
        "last pop": (_blue(1), False, True),
    }
    for row, (name, look) in enumerate(legend.items()):
        y = floor + 20 * row
        _draw_cell(pen, (_CHART, y, _CHART + 14, y + 14), *look)
        pen.text((_CHART + 22, y), name, _INK, font)
    return np.array(image)


def _blue(pops: int) -> tuple[int, ...]:
    shade = min(0.85, 0.25 + np.log1p(pops) / 5)
    return tuple(round(255 + shade * (channel - 255)) for channel in (33, 102, 172))


def _draw_cell(pen: Any, box: tuple[float, ...], fill: Any, is_gold: bool, is_last: bool) -> None:
    """An outline and a dot, so that neither mark rests on telling colours apart."""
    pen.rectangle(box, fill, _INK if is_gold else None, 2)
    if is_last:
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        pen.ellipse((x - 4, y - 4, x + 4, y + 4), _INK, "white")
