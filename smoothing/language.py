"""Nestings written as text, such as ``kneser-ney(witten-bell(add-one), discount=0.75)``."""

import ast
import re
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from ..core.errors import InputError
from . import backing_off, church_gale, interpolating
from .method import Method

METHODS: dict[str, type[Method]] = {
    each.name: each
    for module in (interpolating, backing_off, church_gale)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Method) and hasattr(each, "name")
}
_BY_LETTERS = {name.replace("-", ""): method for name, method in METHODS.items()}
_JOINER = re.compile(r"(?<=[a-z])[-_– ](?=[a-z])")


def parse_method(expression: "str | Method") -> Method:
    """Read a nesting. Letter case and the hyphens in names are free; nothing is evaluated."""
    if isinstance(expression, Method):
        return expression
    try:
        tree = ast.parse(_JOINER.sub("", expression.strip().lower()), mode="eval")
    except (SyntaxError, ValueError) as error:
        raise _malformed(expression) from error
    return _build(tree.body, expression)


def _build(node: ast.expr, expression: str) -> Method:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name) or len(call.args) > 1:
        raise _malformed(expression)
    if (method := _BY_LETTERS.get(call.func.id)) is None:
        close = get_close_matches(call.func.id, METHODS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"There are {', '.join(METHODS)}."
        raise InputError(f"No smoothing method is called {call.func.id!r}. {hint}")
    known = [field.name for field in fields(method) if field.name != "lower"]
    settings: dict[str, Any] = {}
    for keyword in call.keywords:
        if keyword.arg not in known:
            offered = ", ".join(known) or "none"
            raise InputError(f"{method.name} has no setting {keyword.arg!r}; it has {offered}.")
        try:
            number = float(ast.unparse(keyword.value))
        except ValueError as error:
            raise _malformed(expression) from error
        settings[str(keyword.arg)] = int(number) if number.is_integer() else number
    return method(_build(call.args[0], expression) if call.args else None, **settings)


def _malformed(expression: str) -> InputError:
    return InputError(
        f"Cannot read the smoothing {expression!r}. Write method(lower-order method, "
        "setting=number), as in kneser-ney(add-one, discount=0.75)."
    )
