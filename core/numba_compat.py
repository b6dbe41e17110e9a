"""What kernels take from Numba's private API. pyproject.toml bounds Numba for its sake."""

from typing import Any

from numba import config
from numba.core import cgutils as cgutils
from numba.core import event as event
from numba.core.codegen import get_host_cpu_features
from numba.typed.listobject import _list_getitem_borrowed

IS_INTERPRETED: bool = vars(config)["DISABLE_JIT"]
NO_REFCOUNTS = {"_nrt": False}
# Gives a status and the item. Plain indexing would count a reference to each of its arrays.
borrow: Any = (lambda items, k: (0, items[k])) if IS_INTERPRETED else _list_getitem_borrowed


def cpu_features() -> str:
    chosen = vars(config)["CPU_FEATURES"]
    return get_host_cpu_features() if chosen is None else chosen
