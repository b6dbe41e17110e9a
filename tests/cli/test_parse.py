import json
from threading import Timer

import pytest
from processes import started

from parsegym import Parser
from parsegym.cli import main
from parsegym.corpus import format_tree

TEXT = "The old dog slept in the barn. 🙂 Rain fell.\n"


@pytest.fixture
def parse(capfd, tmp_path):
    def parse(text, *options, status=0):
        (tmp_path / "text").write_text(text, encoding="utf-8")
        assert main(["parse", str(tmp_path / "text"), *map(str, options)]) == status
        printed = capfd.readouterr()
        return printed.err if status else printed.out.splitlines()

    return parse


def test_raw_json_has_the_phrases_of_parse_text(parse):
    names = "label", "start", "end", "start_char", "end_char", "confidence", "head"
    records = [*map(json.loads, parse(TEXT, "--raw", "--json"))]
    for record, found in zip(records, Parser.load().parse_text(TEXT), strict=True):
        assert record["confidence"] == found.confidence
        for have, want in zip(record["phrases"], found.phrases, strict=True):
            assert [have[name] for name in names] == [getattr(want, name) for name in names]
            assert [found.phrases[place] for place in have["children"]] == want.children
            assert have["parent"] == (want.parent and found.phrases.index(want.parent))
    assert "phrases" not in parse(TEXT, "--raw", "--json", "--no-phrases")[0]


def test_a_flat_tree_is_written_as_the_parser_would_give_it(parse):
    words, short = ["a", "(", "dog", "a", ")"], Parser.load(max_length=2)
    want = [format_tree(short.parse_one(each)) for each in (words, ["Go"])]
    assert parse(" ".join(words) + "\nGo\n", "--max-length", 2) == want


def test_heads_come_from_a_file(parse, tmp_path):
    (tmp_path / "rules").write_text("NP left DT\n")
    options = "--heads", tmp_path / "rules"
    (line,) = parse("The dog slept .\n", "--json", "--phrases", *options)
    assert json.loads(line)["phrases"][1]["head"] == 0
    assert "--heads needs" in parse("", *options, status=2)
    assert "--phrases needs" in parse("", "--phrases", status=2)


def test_kbest_writes_a_block_or_a_record_for_each_line(parse):
    want = [format_tree(each.tree) for each in Parser.load().kbest(["Rain", "fell"], 3)]
    assert parse("Rain fell\n\nRain fell\n", "--kbest", 3) == [*want, "", "", *want, ""]
    record = json.loads(*parse("Rain fell\n", "--kbest", 3, "--json"))
    assert [each["tree"] for each in record["kbest"]] == want and record["tree"] == want[0]
    assert "cannot give more" in parse("", "--kbest", 3, "--search", "span-cky", status=2)


@pytest.mark.parametrize(
    ("options", "end"), [((), b" .\n"), (("--raw",), b".\n\n"), (("--jobs", 2), b" .\n")]
)
def test_an_open_pipe_is_answered(options, end):
    with started("parse", *options) as process:
        watchdog = Timer(400, process.kill)
        watchdog.start()
        try:
            for word in (b"Rain", b"Snow"):
                process.stdin.write(word + b" fell" + end)
                process.stdin.flush()
                assert word in process.stdout.readline()
            # Its output is closed while it still waits for input, and it must end quietly.
            process.stdout.close()
            process.stdin.write(b"Hail fell" + end)
            process.stdin.flush()
            assert process.wait() >= 0 and b"Fatal" not in process.stderr.read()
        finally:
            watchdog.cancel()
