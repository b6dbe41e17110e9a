"""What parsing a sentence gives."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from nltk import Tree

from ...core.errors import InputError
from ...corpus.heads import COLLINS, HeadRules
from .phrases import Phrase, Sentence, Text

if TYPE_CHECKING:
    from .confidence import Confidence, Confidences


class Context(NamedTuple):
    """What the analyses of one batch share."""

    confidences: "Confidences | _Pickled | None" = None
    heads: HeadRules = COLLINS
    function_mark: str = ""  # comes before each function tag; empty if there are none


class _Pickled(NamedTuple):
    """One tree's confidence, which travels without the model."""

    confidence: "Confidence | None"
    is_known: bool

    def of(self, _: int) -> "Confidence | None":
        if not self.is_known:
            raise InputError(
                "this confidence needs the model, which is not pickled or copied with an "
                "analysis. Read `analysis.confidence` first."
            )
        return self.confidence

    def is_cheap(self, _: int) -> bool:
        return self.is_known


class _Fields(NamedTuple):
    tree: Tree | None
    status: Literal["ok", "fallback", "too_long", "blank"]
    logprob: float  # of the derivation; -inf if there is none, NaN if no grammar was used
    pops: int
    pushes: int


class Analysis(_Fields):
    """One sentence's tree, and what it cost: a named tuple of five fields.

    The status is `ok` for a full parse, `fallback` for joined fragments, `too_long` for a flat
    tree over a sentence past the length limit, and `blank` for no words, and no tree.
    Its other attributes are worked out when they are first read.
    """

    _context = Context()
    _index = 0  # in its batch
    _text: Text | None = None
    _sentence: Sentence | None = None

    @property
    def phrases(self) -> list[Phrase]:
        """Every node above the tags, but for a root named TOP. Parents come before children."""
        return self._walked().phrases

    @property
    def words(self) -> list[str]:
        return self._walked().words

    @property
    def tags(self) -> list[str]:
        """Each word's part of speech."""
        return self._walked().tags

    @property
    def offsets(self) -> list[tuple[int, int]] | None:
        """From `parse_text`: each word's first character, and the one after its last."""
        text = self._text
        return None if text is None else list(zip(text.starts, text.ends, strict=True))

    @property
    def confidence(self) -> float | None:
        """The probability that the phrases are all right, and that none is missing.

        It is None for a sentence that was not parsed.
        """
        confidences = self._context.confidences
        found = None if confidences is None else confidences.of(self._index)
        return None if found is None else found.tree

    def _walked(self) -> Sentence:
        if self._sentence is None:
            confidences, heads, mark = self._context
            source = None if confidences is None else (confidences, self._index)
            self._sentence = Sentence(self.tree, heads, mark, self._text, source)
        return self._sentence

    def __getstate__(self) -> dict[str, Any]:
        context = self._context
        if (confidences := context.confidences) is not None:
            is_known = confidences.is_cheap(self._index)
            own = _Pickled(confidences.of(self._index) if is_known else None, is_known)
            context = context._replace(confidences=own)
        return {"_context": context, "_text": self._text}
