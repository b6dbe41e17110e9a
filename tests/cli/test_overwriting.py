import os
import shutil
from contextlib import contextmanager
from inspect import signature
from pathlib import Path

import pytest

from parsegym import Parser, cli
from parsegym.cli.common import overwriting
from parsegym.core.saving import BUNDLED
from parsegym.corpus import read_trees, sources, write_trees

RELEASED = Path(__file__).parents[1] / "released"
# In each, the file `kept` is an input.
COMMANDS = """
grammar kept
train kept --model english
train sample --model english --code kept
distill kept
distill sample --teacher kept
distill sample --treebank kept
parse kept
parse sample --model kept
parse sample --tagger kept
parse sample --heads kept
parse sample --code kept
trace word --model kept
trace word --against kept
tagger train kept
tagger train sample --dev kept
tagger train sample --embeddings kept
tagger induce kept
tagger induce sample --tags kept
tagger tag kept --model other
tagger tag sample --model kept
""".strip().splitlines()


@pytest.fixture
def refused(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder with the file data/kept, and checks that nothing has changed."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/kept").write_text("(S (NN rain))\n")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(command, cause="is an input"):
        before = contents()
        assert cli.main(command.replace(" kept", " data/kept").split()) == 2
        assert cause in capfd.readouterr().err
        assert contents() == before

    return run


@contextmanager
def redirected(descriptor, path, mode):
    original = os.dup(descriptor)
    with Path(path).open(mode) as file:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_writes_over_an_input(refused, command):
    refused(f"{command} --out kept")


@pytest.mark.parametrize(
    "out", ["./data/../data/kept", "new/../data/kept", "hard", "soft", "folder/kept", "job"]
)
@pytest.mark.parametrize("source", ["kept", "soft", "data", "folder"])
def test_other_names_of_an_input_are_known(refused, source, out):
    Path("hard").hardlink_to("data/kept")
    Path("soft").symlink_to("data/kept")
    Path("folder").symlink_to("data")
    Path("job.checkpoint").hardlink_to("data/kept")
    refused(f"grammar {source} --out {out} --resume")


@pytest.mark.parametrize(
    "command",
    [
        "grammar data --out data/new",
        "parse . --out new",
        "curve data --model english --out data/curves",
        "demo --treebank data --out data",
        "train data --model english --out new --tensorboard data/logs",
        "tagger curve data --model other --out data/curves",
    ],
)
def test_nothing_is_written_into_a_folder_of_data(refused, command):
    refused(command, "would be read as part of")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("curve sample --model english kept", "curve.json"),
        ("tagger curve sample --model other kept", "curve.png"),
        ("demo --treebank kept", "linear-0.01.model"),
    ],
)
def test_the_files_of_an_output_folder_are_known(refused, command, name):
    Path(name).symlink_to("data/kept")
    refused(f"{command} --out .")


def test_names_stand_for_their_files(refused, monkeypatch):
    monkeypatch.setitem(BUNDLED, "english", Path("data/kept"))
    refused("trace word --out kept")
    refused("train sample --model english --out kept")
    monkeypatch.setattr(sources, "SAMPLE", Path("data/kept"))
    refused("grammar sample:dev --out kept")
    monkeypatch.setenv("PARSEGYM_DATA", ".")
    Path("craft").mkdir()
    Path("craft", sources.DATA_SETS["craft"].splits["dev"].file).symlink_to("../data/kept")
    refused("grammar craft:dev --out kept")


def test_redirected_streams_are_known(refused):
    with redirected(0, "data/kept", "r"):
        refused("parse --out kept")
        refused("grammar /dev/stdin --out kept")
    with redirected(1, "data/kept", "a"):
        refused("parse kept")
        refused("score data sample")


def test_a_model_may_be_trained_in_place_and_an_old_output_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELEASED / "latent.grammar", "linear")
    write_trees(read_trees("sample:dev"), "trees")
    command = "train trees --model linear --priority linear --epochs 0 --out linear"
    assert cli.main(command.split()) == 0
    assert Parser.load("linear").priority.kind == "linear"
    Path("english").write_text("no input, though a bundled model has its name")
    assert cli.main(["parse", "sample:dev", "--out", "english"]) == 0


def test_every_option_that_takes_text_is_known_to_name_a_file_or_not():
    other = """algorithm architecture bounds column decoder device drop_labels emissions empty_tags
    empty_words encoding features function_marks lemma_mark local network priority punctuation roots
    scheme search selection sentence settings size start suffixes terminals test_encoding
    transitions word_column""".split()  # noqa: SIM905
    files = overwriting.MODELS | overwriting.DATA | overwriting.OTHER_INPUTS
    texts = {
        name
        for listed in cli.app.registered_commands + cli.tagger.app.registered_commands
        for name, parameter in signature(listed.callback).parameters.items()
        if getattr(parameter.annotation, "__origin__", None)
        in (str, str | None, list[str], list[str] | None)
    }
    assert texts >= files and not texts - files - set(other)
