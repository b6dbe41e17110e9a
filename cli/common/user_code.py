"""`--code FILE`: the user's file, which registers features, scorers and searches."""

import sys
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from ...core import InputError

IMPORTED: list[Path] = []  # for worker processes to import too


def import_code(files: Iterable[str | Path] | None) -> None:
    for path in (Path(file).resolve() for file in files or ()):
        if not path.is_file():
            raise InputError("is not a file; --code takes a Python file", path)
        if path not in IMPORTED:
            loader = SourceFileLoader(f"parsegym_code_{len(IMPORTED)}", str(path))
            spec: Any = spec_from_loader(loader.name, loader)
            module = sys.modules[loader.name] = module_from_spec(spec)
            try:
                loader.exec_module(module)
            except SyntaxError as error:
                raise InputError(error.msg, error.filename or path, error.lineno) from error
            IMPORTED.append(path)
