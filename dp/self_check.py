"""On its first use on a device, a GPU path must agree with the reference on a tiny input."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any


@cache
def passes(check: Callable[..., None], what: str, device: object, *arguments: Any) -> bool:
    """Whether ``check(device, *arguments)`` returns. If it raises, warn, once."""
    # A new thread has none of the caller's modes: autocast, inference, checkpointing's hooks.
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(check, device, *arguments).exception()
    if error is not None:
        warnings.warn(
            f"The Triton kernels of {what} failed their self-check on {device}, so a slower path "
            f"takes their place. {type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
    return error is None
