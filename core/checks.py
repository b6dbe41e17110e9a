"""Checks of the settings that users pass."""

from numbers import Integral
from typing import Any

from .errors import InputError


def whole(name: str, value: Any, least: int, most: int = 2**30) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} is {value!r}; give a whole number from {least} to {most:,}")
    return int(value)


def require_setting(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise InputError(f"{name} is {value}, but it must be {rule}.")
