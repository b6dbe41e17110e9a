import json
import shutil
from pathlib import Path

import pytest
from nltk import Tree
from processes import finish, started

from parsegym import Parser
from parsegym.cli import main
from parsegym.corpus import read_text

CASES = Path(__file__).parents[1] / "cases"
LISTED = json.loads((CASES / "cases.json").read_text())


@pytest.fixture
def run(capfd):
    def run(*arguments, status=0):
        ending = main([*map(str, arguments)])
        printed = capfd.readouterr()
        assert ending == status, printed.err
        return printed

    return run


def test_from_treebank_to_curve(run, tmp_path):
    grammar, models = tmp_path / "g", [tmp_path / "fast", tmp_path / "slow"]
    run("grammar", "sample:train", "--out", grammar, "--splits", 1)
    for model, alpha in zip(models, (0.1, 0.0001), strict=True):
        log = run(
            "train",
            "sample:train",
            "--model",
            grammar,
            "--alpha",
            alpha,
            "--out",
            model,
            "--epochs",
            2,
        )
        assert "epoch 2   δ 0.000  held-out reward" in log.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fast", "g", "slow"]
    found = json.loads(
        run("evaluate", "sample:dev", "--model", models[1], "--limit", 9, "--json").out
    )
    assert found["sentences"] == 9 and found["f1"] > 70
    run("curve", "sample:dev", "--model", *models, "--out", tmp_path / "curve")
    points = json.loads((tmp_path / "curve" / "curve.json").read_text())["points"]
    assert [point["setting"] for point in points[:2]] == ["α=0.1", "α=0.0001"]
    assert {point["name"] for point in points} == {
        "linear",
        "cky",
        "hastar",
        "coarse-to-fine",
        "beam",
        "fom",
    }


def test_ppo_saves_a_model_and_logs(run, tmp_path):
    out = tmp_path / "ppo"
    run(
        "train", "sample", "--model", "english", "--algorithm", "ppo", "--steps", 1000, "--out", out
    )
    assert Parser.load(out).priority.kind == "ppo" and any((tmp_path / "ppo.logs").iterdir())


def test_the_demo_draws_a_curve(run, tmp_path):
    assert "linear α=0.001" in run("demo", "--out", tmp_path).out
    points = json.loads((tmp_path / "curve.json").read_text())["points"]
    pops = {point["name"]: point["pops"] for point in points}
    assert pops["linear"] < pops["ucs"]
    cut = [point["f1"] for point in points if point["name"] == "linear, cut short"]
    assert cut[0] + 5 < cut[1] < cut[-1]
    for name in ("curve.png", "learning.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "case", [c for c in LISTED if "text/" in c["file"]], ids=lambda c: c["file"]
)
def test_output_lines_stay_aligned(run, case):
    lines = run("parse", CASES / case["file"], "--json").out.split("\n")[:-1]
    assert len(lines) == case["lines"]
    for record, words in zip(map(json.loads, lines), read_text(CASES / case["file"]), strict=True):
        assert (record["status"] == "blank") == (not words)
        assert (record["status"] == "too_long") == (len(words) > 500)
        if words:
            leaves = Tree.fromstring(record["tree"], leaf_pattern=r"[^ ()]+").leaves()
            assert [w.replace("-LRB-", "(").replace("-RRB-", ")") for w in leaves] == words


BAD = [case for case in LISTED if case["expect"] == "error" and "tagged/" not in case["file"]]


@pytest.mark.parametrize("case", BAD, ids=lambda case: case["file"])
def test_a_malformed_file_is_located_and_leaves_no_output(run, case, tmp_path):
    path, out = CASES / case["file"], tmp_path / "out"
    if path.suffix == ".pcfg":
        printed = run(
            "parse", CASES / "text" / "unicode.txt", "--model", path, "--out", out, status=2
        )
    else:
        printed = run("grammar", path, "--out", out, status=2)
    assert printed.err.startswith(f"{path}:{case['line']}: ")
    assert not any(tmp_path.iterdir())


def test_two_processes_write_what_one_does(run, tmp_path):
    lines = [" ".join(words) for words in read_text("sample")]
    (tmp_path / "text").write_text("\n".join([*lines[:99], "", *lines[99:]]))
    one, two = (run("parse", tmp_path / "text", "--jobs", n, "--batch-size", 7).out for n in (1, 2))
    assert one == two and one.count("\n") == 301


def test_raw_text_gets_offsets(run, tmp_path):
    text = "Dr. Lee's wild-type mice (n = 4) ate. They slept!\n"
    (tmp_path / "raw").write_text(text)
    records = [*map(json.loads, run("parse", tmp_path / "raw", "--raw", "--json").out.splitlines())]
    tokens = [[text[start:end] for start, end in record["offsets"]] for record in records]
    assert tokens[0][:6] == ["Dr.", "Lee", "'s", "wild", "-", "type"]
    assert tokens[1] == ["They", "slept", "!"]


def test_standard_input_is_parsed_without_slow_imports():
    slow = "torch scipy.stats scipy.sparse scipy.special parsegym.envs parsegym.agents.training"
    prelude = f"atexit.register(lambda: print(*set({slow.split()}) & set(sys.modules), end=''))"
    with started("parse", prelude=f"import atexit, sys; {prelude}") as process:
        status, out, _ = finish(process, b"The rain fell .\n")
    assert (status, out) == (0, "(TOP (S (NP (DT The) (NN rain)) (VP (VBD fell)) (. .)))\n")


def test_the_trace_page_works_in_a_browser(run, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the path")
    sentence = "The </script><script>window.hacked=1</script> <b>dog</b> &amp; @DATA@ slept ."
    run("trace", sentence, "--out", tmp_path / "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors, requests = browser.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.inner_text("h1") == sentence
        for button in ("#next", "#next", "#next", "#back"):
            page.click(button)
        assert [text[:6] for text in page.locator(".costs").all_inner_texts()] == ["2 pops"] * 2
        page.locator("#step").press("End")
        assert all("<b>dog</b>" in text for text in page.locator("main code").all_inner_texts())
        assert page.evaluate("window.hacked") is None and page.locator("b").count() == 0
        browser.close()
    assert not errors and len(requests) == 1
