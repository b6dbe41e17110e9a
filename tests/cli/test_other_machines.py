"""Consoles, locales, encodings and file systems that differ from a developer's."""

import errno
import io
import os
import sys
from pathlib import Path

import pytest
from processes import finish, started

from parsegym.cli import main

GRAMMAR = Path(__file__).parents[1] / "released" / "latent.grammar"
TREE = "(TOP (S (NP (NNP Zoë)) (VP (VBD slept))))\n"


def test_accents_pass_through_in_an_ascii_locale(tmp_path):
    (folder := tmp_path / "é é").mkdir()
    (folder / "ü.txt").write_text("Zoë slept .\n", "utf-8")
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with started("parse", folder, "--out", folder.with_name("ö"), env=locale) as process:
        assert finish(process)[0] == 0
    assert "Zoë" in (tmp_path / "ö").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "want"),
    [("inspect trees", "(NNP 李)"), ("train --help", "δ-oracle"), ("inspect 李", "李: no such")],
)
def test_a_windows_console_gets_utf_8(command, want, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trees").write_text(TREE.replace("Zoë", "李"), "utf-8")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", console)
    main(command.split())
    assert want in console.buffer.getvalue().decode()


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("inspect in", TREE),
        ("score in in", TREE),
        ("grammar in --out out", TREE),
        (f"parse in --model {GRAMMAR}", "Zoë slept\n"),
        (f"parse in --raw --model {GRAMMAR}", "Zoë slept.\n"),
        ("tagger train in --kind hmm --out out", "Zoë\tNNP\nslept\tVBD\n"),
    ],
    ids=lambda value: value.split()[0],
)
def test_another_encoding_is_asked_for_and_then_read(
    command, text, encoding, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)

    def outcome(*options):
        assert main([*command.split(), *options]) == 0
        return capfd.readouterr().out, [path.read_bytes() for path in Path().glob("out")]

    Path("in").write_text(text, "utf-8")
    want = outcome()
    Path("in").write_text(text, encoding)
    assert main(command.split()) == 2
    assert f"--encoding {encoding}" in capfd.readouterr().err
    assert outcome("--encoding", encoding) == want


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_stops_no_job(code, tmp_path, monkeypatch):
    fcntl, tried = pytest.importorskip("fcntl"), []

    def flock(*arguments):
        tried.append(arguments)
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert main(["grammar", "sample:dev", "--out", str(tmp_path / "out")]) == 0
    assert tried and [path.name for path in tmp_path.iterdir()] == ["out"]
