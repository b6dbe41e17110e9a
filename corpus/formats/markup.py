"""The comments and SGML that stand between bracketed trees."""

import re

from ...core import InputError
from ...core.saving import StrPath
from ..lines import suffix_of

may_hold_markup = re.compile(r"<|/[*~/]|\*x\*").search

_OPENING = re.compile(r"[\s\ufeff]*+(?:(/\*|/~\*|<!--)|(\*x\*|//)|(<[/?!]?[A-Za-z][^<>]*+>))")
_CLOSING = {"/*": "*/", "/~*": "*~/", "<!--": "-->"}
_MORE_TAGS = re.compile(r"(?:\s*+<[^<>]*+>)*+\s*+")
# Their text, which is no sentence, may be on lines of its own.
_HEADER = re.compile(r"<(DATE|DATE_TIME|END_TIME|DOCID|DOCNO|DOCTYPE)>\s*+$")
_TREE = re.compile(r"\(\s*+[^\s()]*+\s*+(\(|$)")


class Markup:
    """Is shown the text between the trees of one file."""

    def __init__(self, file: StrPath | None) -> None:
        self._file = file
        self.closing = ""  # of the comment that is open
        self._opened = 0
        self.has_tags = False

    def skip(self, text: str, position: int, line: int) -> int:
        """The first position from here on that is not in markup."""
        while True:
            if self.closing:
                end = text.find(self.closing, position)
                if end < 0:
                    return len(text)
                position, self.closing = end + len(self.closing), ""
            found = _OPENING.match(text, position)
            if not found:
                return position
            block, comment, _ = found.groups()
            if comment:
                return len(text)
            if block:
                position, self.closing, self._opened = found.end(), _CLOSING[block], line
                continue
            self.has_tags = True
            if header := _HEADER.match(text, found.start(3)):
                self.closing, self._opened = f"</{header[1]}>", line
            tags = _MORE_TAGS.match(text, found.end())
            return tags.end() if tags and _TREE.match(text, tags.end()) else len(text)

    def finish(self, has_trees: bool) -> None:
        if self.closing:
            cause = f"the comment that opens here is never closed with {self.closing}"
            raise InputError(cause, self._file, self._opened)
        # The Chinese Treebank has documents with no sentence.
        if self.has_tags and not has_trees and suffix_of(self._file or "") != ".fid":
            cause = "holds markup but no bracketed trees; the only XML that is read is TIGER-XML"
            raise InputError(cause, self._file)
