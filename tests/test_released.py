"""Files of format 1 must open in every later release. Never rewrite those in released/."""

import json
from pathlib import Path

import numpy as np
import pytest

from parsegym import InputError, Parser
from parsegym.core import saving

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
WORDS = ["The", "old", "dog", "slept", "in", "the", "barn", "."]
models = pytest.mark.parametrize("name", EXPECTED)


@models
def test_a_released_model_parses_as_it_did(name):
    (found,) = Parser.load(RELEASED / name).analyse([WORDS])
    assert [found.tree.pformat(margin=500), round(found.logprob, 4)] == EXPECTED[name]


@models
def test_every_damaged_array_is_refused(name, tmp_path):
    saved = saving._read(RELEASED / name)
    for key, array in saved.arrays.items():
        if array.size > 1 and not key.endswith("width"):  # any number of widths is valid
            spoiled = [array[: len(array) // 2]]
            spoiled += [np.full_like(array, np.nan)] if array.dtype.kind == "f" else []
            for damaged in spoiled:
                saving.save(tmp_path / "bad", saved._replace(arrays=saved.arrays | {key: damaged}))
                with pytest.raises(InputError, match="damaged"):
                    Parser.load(tmp_path / "bad")
                    pytest.fail(f"{key} was accepted")


def test_truncated_foreign_and_newer_files_are_refused(tmp_path):
    whole = (RELEASED / "latent.grammar").read_bytes()
    files = {
        "cut short": whole[:-9],
        "not saved by parsegym": b"(S (N rain))",
        "Upgrade parsegym": whole.replace(b'format_version\\":1', b'format_version\\":9'),
    }
    for cause, content in files.items():
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            Parser.load(tmp_path / "bad")
