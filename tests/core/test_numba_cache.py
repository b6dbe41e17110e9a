import errno
import os
from pathlib import Path

import pytest
from numba import njit

from parsegym.core.numba_cache import cache_under, source_digest


@pytest.fixture
def compile_double(tmp_path):
    (path := tmp_path / "source.py").write_text("def double(x):\n    return 2 * x\n")
    exec(compile(path.read_text(), str(path), "exec"), names := {"__name__": "numpy"})

    def make(digest="a"):
        cache_under(compiled := njit(names["double"]), digest)
        return compiled

    return make


def hits(compiled):
    assert compiled(2) == 4
    return sum(compiled.stats.cache_hits.values())


def files(compiled, ending):
    return sorted(Path(compiled.stats.cache_path).glob(f"*{ending}"))


def test_a_cached_kernel_is_found_only_under_its_digest(compile_double):
    assert [hits(compile_double(digest)) for digest in "aab"] == [0, 1, 0]


def test_a_full_disk_costs_only_the_cache(compile_double, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail)
        assert [hits(compile_double()) for _ in range(2)] == [0, 0]
    assert [hits(compile_double()) for _ in range(2)] == [0, 1]


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_file_cut_short_is_replaced_and_an_unreadable_one_passed_over(compile_double, ending):
    hits(first := compile_double())
    [path] = files(first, ending)
    path.write_bytes(path.read_bytes()[:30])
    assert [hits(compile_double()) for _ in range(2)] == [0, 1]
    path.unlink()
    path.mkdir()
    assert hits(compile_double()) == 0


def test_another_signature_s_code_is_never_run(compile_double):
    first = compile_double()
    assert (first(2), first(0.25)) == (4, 0.5)
    for_integers, for_floats = files(first, ".nbc")
    for_floats.write_bytes(for_integers.read_bytes())
    assert compile_double()(0.25) == 0.5


def test_a_digest_follows_imports_that_may_be_compiled(tmp_path):
    (tmp_path / "caller.py").write_text("from .callee import f\nfrom .errors import InputError\n")

    def digest(**sources):
        for name, text in sources.items():
            (tmp_path / f"{name}.py").write_text(text)
        source_digest.cache_clear()
        return source_digest(tmp_path / "caller.py")

    assert digest(callee="1", errors="1") == digest(errors="2") != digest(callee="2")
