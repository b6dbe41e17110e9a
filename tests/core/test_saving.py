import pickle
from pathlib import Path

import numpy as np
import pytest

from parsegym import InputError
from parsegym.core import saving
from parsegym.core.saving import Saved

TESTS = Path(__file__).parents[1]
FILES = sorted(
    path
    for pattern in ("*.grammar", "*.model", "*.checkpoint", "*.tagger")
    for path in TESTS.glob(f"**/released/{pattern}")
)


def flip(stream, bit):
    stream.seek(bit // 8)
    byte = stream.read(1)[0] ^ 1 << bit % 8
    stream.seek(bit // 8)
    stream.write(bytes([byte]))


def assert_all_refused(path, bits, sizes):
    with path.open("r+b", buffering=0) as stream:
        for bit in bits:
            flip(stream, bit)
            with pytest.raises(InputError):
                saving._read(path)
                pytest.fail(f"bit {bit} went unnoticed")
            flip(stream, bit)
        saving._read(path)
        for size in sorted(sizes, reverse=True):
            stream.truncate(size)
            with pytest.raises(InputError):
                saving._read(path)


def test_every_flipped_bit_and_truncation_of_a_small_file_is_refused(tmp_path):
    arrays = {"a": np.arange(3.0), "b": np.array(True), "c": np.zeros((0, 2), np.int32)}
    saving.save(path := tmp_path / "file", Saved("thing", {"zeros": "0" * 40, "é": 1.5}, arrays))
    assert_all_refused(path, range(8 * path.stat().st_size), range(path.stat().st_size))


@pytest.mark.parametrize("released", FILES, ids=lambda path: path.name)
def test_each_kind_of_file_is_kept_whole_and_refused_when_damaged(released, tmp_path):
    saving.save(path := tmp_path / "file", old := saving._read(released))
    np.testing.assert_equal(tuple(saving._read(path)), tuple(old))
    size, rng = path.stat().st_size, np.random.default_rng(0)
    head = 8 + int.from_bytes(path.read_bytes()[:8], "little")
    bits = [*rng.integers(8 * head, size=400), *rng.integers(8 * size, size=400)]
    assert_all_refused(path, map(int, bits), rng.integers(size, size=200).tolist())


def test_fields_may_outgrow_the_header_s_limit(tmp_path):
    words = [f"{number:0100}" for number in range(1_050_000)]
    saving.save(tmp_path / "file", Saved("thing", {"words": words}, {"a": np.ones(2)}))
    read = saving._read(tmp_path / "file")
    assert read.fields["words"] == words and [*read.arrays] == ["a"]


def test_an_error_survives_a_process_pool():
    error = pickle.loads(pickle.dumps(InputError("is wrong", Path("trees.ptb"), 3)))
    assert (str(error), error.line) == ("trees.ptb:3: is wrong", 3)
