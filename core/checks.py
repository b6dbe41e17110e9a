"""Checks of the settings that users pass."""

import math
from numbers import Integral
from typing import Any

from .errors import InputError


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        rule = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}, but must be a whole number {rule}")
    return int(value)


def require_setting(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise InputError(f"{name} is {value}, but it must be {rule}.")
