"""What a saved parser holds."""

from functools import partial
from typing import Any, NamedTuple

from ...core import saving
from ...core.saving import Saved, StrPath
from ...grammar import Grammar
from ...grammar.pcfg import is_notation
from ..priority import Priority
from .confidence import Calibration
from .function_tags import FunctionTagger


class Model(NamedTuple):
    grammar: Grammar
    priority: Priority | None
    calibration: Calibration = Calibration()
    function_tagger: FunctionTagger | None = None

    def save(self, path: StrPath) -> None:
        fields = {} if self.calibration == Calibration() else {"calibration": self.calibration}
        saved = Saved("parser", fields, {}).with_part("grammar", self.grammar.to_saved())
        if self.priority is not None:
            saved = saved.with_part("priority", self.priority.to_saved())
        if self.function_tagger is not None:
            saved = saved.with_part("function_tags", self.function_tagger.to_saved())
        saving.save(path, saved)

    @classmethod
    def load(cls, path: StrPath, encoder: Any = None) -> "Model":
        if is_notation(path):
            return cls(Grammar.load(path), None)
        build = partial(cls._from_saved, encoder=encoder)
        return saving.load(path, {"parser": build, "grammar": build})

    @classmethod
    def _from_saved(cls, saved: Saved, encoder: Any) -> "Model":
        if saved.kind == "grammar":
            return cls(Grammar.from_saved(saved), None)
        grammar, priority, tagger = Grammar.from_saved(saved.part("grammar")), None, None
        if "priority" in saved.fields:
            priority = Priority.from_saved(saved.part("priority"), grammar, encoder)
        if "function_tags" in saved.fields:
            tagger = FunctionTagger.from_saved(saved.part("function_tags"))
        calibration = Calibration.from_fields(saved.fields.get("calibration", ()))
        return cls(grammar, priority, calibration, tagger)
