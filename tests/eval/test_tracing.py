"""The trace page, in a real browser."""

import shutil

import pytest
from nltk import Tree

from parsegym import InputError, Parser
from parsegym.cli import main
from parsegym.corpus import format_tree
from parsegym.corpus.brackets import phrases
from parsegym.eval import trace, tracing

SENTENCE = "The old dog slept in the barn ."


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens page.html, and fails the test if it raises an error or asks for anything else."""
    page, faults = browser.new_page(), []
    address = (tmp_path / "page.html").as_uri()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url == address or faults.append(request.url))

    def visit(parser=None, sentence=SENTENCE):
        if parser:
            trace({"it": parser}, iter(sentence.split()), tmp_path / "page.html")
        page.goto(address)
        return page

    yield visit
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def fom(sample_grammar):
    return Parser(sample_grammar, search="fom")


def test_the_agenda_is_the_engines_at_every_step(visit, fom):
    page = visit(fom)
    shown = page.evaluate("""() => Array.from({length: lastStep + 1}, (_, step) => {
        show(step);
        const all = (selector) => [...document.querySelectorAll(selector)];
        return [all(".agenda samp").map((item) => item.textContent),
            all(".waiting")[0].textContent,
            all(".chart .dot").filter((dot) => !dot.style.display).length];
    })""")
    chart, symbols = fom._search.space.chart, fom.grammar().symbols
    pushes = chart.pushes[: chart.status[0]["pushes"]]
    assert len(shown) == chart.status[0]["pops"] + 1 > 20
    for step, (lines, heading, dots) in enumerate(shown):
        waiting = pushes[(pushes["born"] <= step) & (step < pushes["died"])]
        best = sorted(waiting, key=lambda push: -push["priority"])[:8]
        assert lines == [
            f"{symbols[it['symbol']]} {it['start']}:{it['end']} at {it['priority']:.2f}"
            for it in best
        ]
        assert heading.startswith(f"Agenda: {len(waiting):,} item")
        assert dots == len({(it["start"], it["end"]) for it in waiting})


def test_only_the_trees_phrases_are_marked_and_it_is_drawn(visit, fom):
    page, tree = visit(fom), fom.parse_one(SENTENCE.split())
    marked = page.eval_on_selector_all(".chart .final", "all => all.map(it => it.dataset.span)")
    assert set(marked) == {f"{start}:{end}" for _, start, end in phrases(tree)}
    drawn = page.locator(".tree g text").all_text_contents()
    assert drawn == [node.label() for node in tree.subtrees()]
    assert page.locator(".unbuilt").count() == len(drawn)
    page.keyboard.press("End")
    assert page.locator(".unbuilt").count() == 0 and "a full parse" in page.inner_text(".costs")


def test_the_controls(visit, fom):
    page = visit(fom)
    page.clock.install()
    page.clock.pause_at(4_000_000_000)
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.input_value("#number") == "2"
    page.keyboard.press("Space")
    page.clock.run_for(1000)
    assert (page.input_value("#number"), page.inner_text("#play")) == ("6", "Pause")
    page.select_option("#speed", "1")
    page.clock.run_for(1000)
    page.dispatch_event("#back", "click")
    page.clock.run_for(3000)
    assert (page.input_value("#number"), page.inner_text("#play")) == ("6", "Play")
    page.dispatch_event("#play", "click")
    page.fill("#number", "12")
    page.clock.run_for(3000)
    assert page.inner_text(".costs").startswith("12 pops") and page.input_value("#step") == "12"


def test_a_phone_keeps_the_words_legible_and_the_controls_in_view(visit, fom):
    page = visit(fom, f"{SENTENCE[:-1]}and the cat slept in the house near the old barn .")
    page.set_viewport_size({"width": 375, "height": 667})
    page.reload()
    page.evaluate("scrollTo(0, 700)")
    assert page.locator("nav").bounding_box()["y"] == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    boxes = [word.bounding_box() for word in page.locator(".chart .word").all()[:3]]
    assert all(min(box["width"], box["height"]) >= 12 for box in boxes)


def test_a_cut_trace_claims_no_parse(visit, fom, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_POPS", 5)
    page = visit(fom)
    page.keyboard.press("End")
    assert "No parse yet. The trace is cut here" in page.inner_text(".costs")


def test_a_rejected_sentence_gives_a_live_page(visit, tmp_path):
    (tmp_path / "g.pcfg").write_text("S -> N 'swim' [1.0]\nN -> 'ducks' [1.0]")
    options = ["--model", str(tmp_path / "g.pcfg"), "--out", str(tmp_path / "page.html")]
    assert main(["trace", "swim ducks", *options, "--against", "astar"]) == 0
    page = visit()
    assert "-∞" in page.locator(".agenda").last.inner_text()
    page.keyboard.press("End")
    assert ["no parse" in text for text in page.locator(".costs").all_inner_texts()] == [True] * 2
    assert page.locator(".chart .final").count() == 0


def test_the_command_traces_what_parse_gives(visit, sample_grammar, tmp_path):
    sample_grammar.save(tmp_path / "g")
    command = ["trace", SENTENCE, "--model", str(tmp_path / "g"), "--out"]
    main([*command, str(tmp_path / "page.html")])
    page, want = visit(), Parser(sample_grammar).parse_one(SENTENCE.split())
    assert page.locator("main code").first.inner_text() == format_tree(want)
    assert "(cky), traced as ucs" in page.locator("h2").first.inner_text()
    main([*command, str(tmp_path / "page.html"), "--search", "fom"])
    assert visit().locator("h2").first.inner_text().startswith("g (fom)")
    assert main([*command, str(tmp_path / "g")]) == 2
    assert main([*command, str(tmp_path / "other"), "--search", "beam"]) == 2


def test_words_stay_text(visit, fom):
    sentence = "The </script><script>window.hacked=1</script> <b>dog</b> &amp; @DATA@ slept ."
    page = visit(fom, sentence)
    assert page.inner_text("h1") == sentence
    assert Tree.fromstring(page.inner_text("main code")).leaves() == sentence.split()
    assert page.evaluate("window.hacked") is None and page.locator("b").count() == 0


def test_a_string_is_not_a_sentence(fom, tmp_path):
    with pytest.raises(InputError, match="not a list of words"):
        trace({"it": fom}, SENTENCE, tmp_path / "page.html")
