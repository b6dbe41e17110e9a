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


def register(registry: dict[str, Any], what: str, name: str, function: Any, home: str) -> None:
    """A name may be registered again, unless it is one of those that the module `home` defines."""
    if not (isinstance(name, str) and name and callable(function)):
        raise InputError(f"a {what} needs a name and a function, not {name!r} and {function!r}")
    if getattr(registry.get(name), "__module__", None) == home:
        raise InputError(f"the {what} {name!r} is built in; choose another name for yours")
    registry[name] = function
