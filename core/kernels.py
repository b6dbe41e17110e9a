"""Numba options, declared once.

``kernel`` and ``inline_kernel`` switch reference counting off. With it on, a loop that passes a
named tuple of arrays to another function is about eighty times slower. The price is that they
cannot allocate, assign an array to a slice or return a view; ``allocating_kernel`` can.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

from .numba_cache import cache_under, source_digest
from .numba_compat import IS_INTERPRETED, NO_REFCOUNTS
from .numba_linking import Kernel, PartCompiler, WholeCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. Declared so, their results pass for int and float, as they do in compiled code.
int32: Callable[[Any], int] = cast(Any, np.int32)
int64: Callable[[Any], int] = cast(Any, np.int64)
uint32: Callable[[Any], int] = cast(Any, np.uint32)
uint64: Callable[[Any], int] = cast(Any, np.uint64)
float32: Callable[[Any], float] = cast(Any, np.float32)

# Wrappers for calls from C would double the work of compiling, and nothing makes such calls.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _Record(np.record):  # type: ignore[misc]
    def __getattribute__(self, name: str) -> Any:
        """Fields come before NumPy's own attributes, such as `size` and `base`."""
        is_field = name in np.void.__getattribute__(self, "dtype").names
        return self[name] if is_field else super().__getattribute__(name)


def record(fields: list[tuple[Any, ...]]) -> np.dtype:
    """A structured type whose fields are attributes, as kernels read them, even uncompiled."""
    return np.dtype((_Record, fields)) if IS_INTERPRETED else np.dtype(fields)


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        if IS_INTERPRETED:
            # Compiled hashes wrap around and compiled floats overflow, both in silence.
            return np.errstate(all="ignore")(function)
        chosen = {"nopython": True, "nogil": True} | _OPTIONS | options
        compiled = Kernel(function, targetoptions=chosen, pipeline_class=WholeCompiler)
        # Numba watches only the kernel's own file, so an edited callee would leave it stale.
        cache_under(compiled, source_digest(Path(function.__code__.co_filename)).hex()[:12])

        return cast(Function, compiled)

    return decorate


# Lets sums and maxima vectorize, yet keeps infinities meaningful, which full fastmath does not.
_REORDER = {"reassoc", "contract", "nsz", "arcp", "nnan"}

kernel = _compiler(**NO_REFCOUNTS)
# For calls from other kernels; Python runs it uncompiled.
inline_kernel = register_jitable(
    forceinline=True, pipeline_class=PartCompiler, **_OPTIONS, **NO_REFCOUNTS
)
vector_kernel = _compiler(fastmath=_REORDER, **NO_REFCOUNTS)
allocating_kernel = _compiler()
