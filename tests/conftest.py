import ctypes
import gc
import os
import platform
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run one process a core, so thread pools inside them would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A collection walks all of PyTorch's and Numba's objects, and compiling sets off thousands.
gc.set_threshold(100_000)

if platform.libc_ver()[0] == "glibc":
    # Fresh memory is filled with NaN's bits, so that a kernel which reads it before writing fails.
    ctypes.CDLL(None).mallopt(-6, 0x100)  # M_PERTURB

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# While one worker compiles the parser for the first file, the other has work that needs none of it.
# Short files come last, so that both finish together.
FIRST = ("cli/test_commands.py", "dp/", "tagging/", "test_examples.py", "test_docs.py", "cli/")
LAST = ("eval/", "grammar/", "smoothing/", "core/", "corpus/")


def pytest_collection_modifyitems(items):
    ranks = {f"tests/{start}": rank for rank, start in enumerate(FIRST, -len(FIRST))}
    ranks |= {f"tests/{start}": rank for rank, start in enumerate(LAST, 1)}
    items.sort(key=lambda item: next((ranks[s] for s in ranks if item.nodeid.startswith(s)), 0))


@pytest.fixture(scope="session")
def cases():
    """The folder of awkward inputs; cases.json lists their right results."""
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora. A test that asks for it is skipped where there is none."""
    folder = os.environ.get("PARSEGYM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PARSEGYM_DATA does not name a folder of corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def sample_grammar():
    from parsegym.grammar import induce

    return induce("sample:train")


@pytest.fixture(scope="session")
def sample_dev():
    from parsegym.corpus import read_trees

    return list(read_trees("sample:dev"))


@pytest.fixture(scope="session")
def linear_parser(sample_grammar):
    from parsegym.agents import TrainingSettings, train

    return train("sample:train", sample_grammar, settings=TrainingSettings(epochs=1))
