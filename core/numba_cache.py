"""Keeping compiled kernels on disk. This uses private parts of Numba."""

import hashlib
import pickle
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

# These hold nothing that compiled code uses, so editing a reader or a message recompiles nothing.
_NEVER_COMPILED = r"corpus|(?:core\.)?(?:checkpoint|checks|distributed|errors|numba_cache|saving) "
_RELATIVE_IMPORT = re.compile(rf"^from (\.+)(?!\.|{_NEVER_COMPILED})([\w.]+) import", re.MULTILINE)


@cache
def source_digest(path: Path) -> bytes:
    """A hash of a module and of the package's modules that it imports by name, transitively."""
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for dots, module in _RELATIVE_IMPORT.findall(source):
        imported = path.parents[len(dots) - 1].joinpath(*module.split(".")).with_suffix(".py")
        if imported.is_file():
            digest.update(source_digest(imported))
    return digest.digest()


class _Files(IndexDataCacheFile):
    """Processes that save at once can give two signatures one file, so each file holds its key."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[1] if found and found[0] == key else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(EOFError, pickle.UnpicklingError):
            return super()._load_index()
        return {}


class _Cache(FunctionCache):
    """If a file cannot be read or written, the kernel is compiled and the job goes on."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that its compiler needs, which takes longer than loading.
        rtsys.initialize(target_context)
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            self._save_overload(sig, data)


def cache_under(compiled: Any, digest: str) -> None:
    """The digest goes in the name too: a stale index may pickle classes that no longer exist."""
    # With no writable folder Numba refuses to cache; the kernel then compiles in each process.
    with suppress(RuntimeError):
        store: Any = _Cache(compiled.py_func)
        name = f"{store._impl.filename_base}.{digest}"
        store._cache_file = _Files(store.cache_path, name, digest)
        compiled._cache = store
