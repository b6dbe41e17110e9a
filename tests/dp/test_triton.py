import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch

from parsegym import InputError, Parser

triton = pytest.importorskip("triton")


def run_checks(**environment):
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("triton_checks.py")]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_kernels_match_the_reference_when_interpreted_and_compile_for_an_h100(tmp_path):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    run_checks(TRITON_INTERPRET="1", PARSEGYM_LAUNCHES=str(tmp_path / "launches"))
    launches = [json.loads(line) for line in (tmp_path / "launches").read_text().splitlines()]
    assert {module.removeprefix("parsegym.dp.") for module, *_ in launches} == {
        "chain.triton_kernels",
        "pcfg.dense_triton_kernels",
        "span_tree.triton",
        "sparse.triton_kernels",
    }
    # The interpreter accepts code that the compiler refuses. One launch for each choice of flags.
    distinct = {
        (module, name, *(value for value in constants.values() if isinstance(value, bool))): (
            types,
            constants,
        )
        for module, name, types, constants in launches
    }
    for (module, name, *_), (types, constants) in distinct.items():
        source = ASTSource(getattr(import_module(module), name), types, constants)
        assert "sm_90" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_kernels_match_the_reference_on_a_gpu():
    run_checks(TRITON_INTERPRET="0")


def test_a_missing_device_is_named(sample_grammar):
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        Parser(sample_grammar, search="astar", device="cuda:99")
