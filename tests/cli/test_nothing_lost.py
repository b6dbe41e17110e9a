import gzip
import os
import shutil
import signal
from pathlib import Path

import pytest
from processes import finish, started, wait_for

from parsegym.cli import main
from parsegym.cli.parse import output as parse_output
from parsegym.core import checkpoint
from parsegym.corpus import read_text, read_trees

RELEASED = Path(__file__).parents[1] / "released"
# A shell starts background jobs deaf to it.
CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
LINES = [" ".join(words).encode() + b"\n" for words in read_text("sample:dev")]


@pytest.fixture
def parse(tmp_path, monkeypatch, capfd):
    """Parses these lines to a file, with a checkpoint after every batch."""
    monkeypatch.setattr(parse_output, "DELAY", 0)
    monkeypatch.setattr(checkpoint, "REST", 0)

    def parse(lines, out, *options):
        (tmp_path / "text").write_bytes(b"".join(lines))
        arguments = ["--model", RELEASED / "latent.grammar", "--batch-size", 4, *options]
        status = main(
            [*map(str, ["parse", tmp_path / "text", "--out", tmp_path / out, *arguments])]
        )
        return status, capfd.readouterr().err

    return parse


@pytest.mark.parametrize("out", ["trees", "trees.gz"])
def test_a_parse_goes_on_once_its_bad_line_is_mended(parse, tmp_path, out):
    (tmp_path / out).write_text("earlier trees")
    status, err = parse([*LINES[:21], b"\xff\n", *LINES[22:]], out)
    assert status == 2 and "text:22: " in err and "Add --resume" in err
    assert (tmp_path / out).read_text() == "earlier trees"
    assert "is an unfinished run" in parse(LINES, out)[1]
    assert "other data or settings" in parse(LINES, out, "--resume", "--json")[1]
    assert "first 20 sentences are not those" in parse(LINES[1:], out, "--resume")[1]
    with (tmp_path / f".{out}.partial").open("ab") as partial:
        partial.write(b"(TOP (S (half a line")
    assert parse(LINES, out, "--resume")[0] == parse(LINES, "unbroken")[0] == 0
    written = (gzip.decompress if out.endswith(".gz") else bytes)((tmp_path / out).read_bytes())
    assert written == (tmp_path / "unbroken").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"text", out, "unbroken"}


def test_a_released_checkpoint_of_a_parse_goes_on(parse, tmp_path):
    shutil.copy(RELEASED / "parse.checkpoint", tmp_path / "trees.checkpoint")
    assert "trees.partial: is missing" in parse(LINES, "trees", "--resume")[1]
    shutil.copy(RELEASED / "parse.partial", tmp_path / ".trees.partial")
    assert parse(LINES, "trees", "--resume")[0] == 0
    assert [t.leaves() for t in read_trees(tmp_path / "trees")] == list(read_text("sample:dev"))


def test_ctrl_c_says_how_to_go_on(tmp_path):
    out = tmp_path / "model"
    command = "train", "sample", "--model", RELEASED / "latent.grammar", "--epochs", 999
    with started(*command, "--out", out, prelude=CTRL_C) as process:
        while b"epoch 2" not in (line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        status, _, err = finish(process)
    assert status == 130 and "Interrupted.\nThe work so far is in" in err
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]


def test_a_killed_run_resumes_to_the_same_model_and_leaves_no_litter(tmp_path):
    command = ["tagger", "train", "sample", "--kind", "vocrf", "--epochs", "200", "--out"]
    with started(*command, tmp_path / "resumed") as process:
        wait_for(tmp_path / "resumed.checkpoint", process)
    assert not (tmp_path / "resumed").exists()
    (tmp_path / ".resumed.checkpoint.123.partial").touch()
    assert main([*command, str(tmp_path / "resumed"), "--resume"]) == 0
    assert main([*command, str(tmp_path / "unbroken")]) == 0
    resumed, unbroken = (path.read_bytes() for path in tmp_path.iterdir())
    assert resumed == unbroken


@pytest.mark.parametrize("command", [("grammar", "sample"), ("parse", "sample")])
def test_a_full_disk_is_named_and_keeps_the_old_file(command, tmp_path):
    import resource

    arguments = [*command, "--out", str(out := tmp_path / "out")]
    assert main(arguments) == 0
    before = out.read_bytes()
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (5000, 5000))"
    with started(*arguments, prelude=limit) as process:
        status, _, err = finish(process)
    said = [line for line in err.splitlines() if not line.startswith("Read sample:")]
    assert (status, said) == (1, [f"{out}: File too large"])
    assert out.read_bytes() == before and list(tmp_path.iterdir()) == [out]


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    (tmp_path / "text").write_bytes(b"".join(LINES * 300))
    with started("parse", tmp_path / "text") as process:
        assert process.stdout.readline().startswith(b"(TOP")
        process.stdout.close()
        assert process.wait(100) == 1
        assert not process.stderr.read().replace(b"Compiling", b"\0").partition(b"\0")[0]


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("grammar", ["grammar"]),
        ("vocrf", ["tagger", "train", "--kind", "hmm"]),
        ("bilstm_crf", ["tagger", "train", "--kind", "bilstm-crf"]),
        ("ppo", ["train", "--model", "english"]),
    ],
)
def test_another_kind_of_job_s_checkpoint_is_kept(kind, command, tmp_path, capfd):
    shutil.copy(RELEASED / f"{kind}.checkpoint", tmp_path / "out.checkpoint")
    assert main([*command, "sample", "--out", str(tmp_path / "out"), "--resume"]) == 2
    assert "other data or settings" in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["out.checkpoint"]


def test_standard_output_is_appended_to(tmp_path):
    (tmp_path / "log").write_text("old\n")
    with (
        (tmp_path / "log").open("a") as log,
        started("parse", "--out", "/dev/stdout", stdout=log) as process,
    ):
        process.communicate(b"Rain fell .\n")
    assert (tmp_path / "log").read_text().startswith("old\n(TOP")


def test_a_second_run_is_refused_and_ctrl_c_stops_busy_workers(tmp_path, capfd):
    (tmp_path / "text").write_text("Rain fell .\n" * 900 + ("dog " * 450 + "\n") * 3000)
    command = ["parse", tmp_path / "text", "--out", tmp_path / "out", "--resume", "--jobs", 2]
    command += ["--model", RELEASED / "latent.grammar", "--search", "ucs", "--batch-size", 900]
    prelude = f"{CTRL_C}; from parsegym.cli.parse import output; output.DELAY = 0"
    with started(*command, prelude=prelude, start_new_session=True) as process:
        wait_for(tmp_path / "out.checkpoint", process)
        assert main([*map(str, command)]) == 2
        assert "being written by another run" in capfd.readouterr().err
        os.killpg(process.pid, signal.SIGINT)
        status, _, err = finish(process)
    assert status == 130 and "Add --resume" in err
