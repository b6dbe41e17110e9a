import re
import runpy
import tomllib
from pathlib import Path

import pytest
from public_surface import commands

ROOT = Path(__file__).parents[1]
SITE = ROOT / "docs" / "site"
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "models" / "english.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
# Where a page prints a score before learning and after it, and the least gain.
LEARNS = {
    "README.md": (r"(?:Before|After): Evaluation\(f1=([\d.]+)", 25),
    "docs/tutorials/agent.md": (r": F1 ([\d.]+)", 25),
    "docs/tutorials/priority.md": (r"(?:uniform cost|policy gradient): reward (-?[\d.]+)", 0.3),
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=name_of)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page)), {})
    printed = capsys.readouterr().out
    assert printed
    if name_of(page) in LEARNS:
        pattern, gain = LEARNS[name_of(page)]
        before, after = map(float, re.findall(pattern, printed))
        assert after > before + gain


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere_in_the_plain_markdown(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_that_a_page_names_exist(page):
    folders = "|".join({path.parent.name for path in ROOT.glob("*/*.py")} | {"docs", "models"})
    file_or_folder = rf"(?<![\w/.-])(?:{folders})/(?:\w+/)*(?:\w+\.py\b|(?=`))"
    named = re.findall(file_or_folder, page.read_text(encoding="utf-8"))
    assert not [path for path in named if not (ROOT / path).exists()]


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_names_in_a_tables_row_are_in_its_files(page):
    for row in re.findall(r"^\|.*\.py`.*", prose(ROOT / page), re.MULTILINE):
        files = re.findall(r"`([\w/]+\.py)`", row)
        source = "".join((ROOT / file).read_text("utf-8") for file in files)
        assert not [name for name in re.findall(r"`(\w+)`", row) if name not in source], row


def test_every_page_is_in_the_sites_navigation():
    navigation = tomllib.loads((SITE / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    assert {*re.findall(r"[\w/-]+\.md", str(navigation))} == {*map(name_of, PAGES)}


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="b.html#there"></a><a href="https://example.org"></a><a href="."></a>', None),
        ('<a href="c.html"></a>', "is not in the site"),
        ('<img src="curve.png">', "is not in the site"),
        ('<a href="b.html#elsewhere"></a>', "has no such anchor"),
        ('<a href="#there"></a>', "has no such anchor"),
        ('<script src="https://example.org/a.js"></script>', "is loaded from another host"),
    ],
)
def test_the_sites_link_check_names_each_fault(html, fault, tmp_path):
    (tmp_path / "index.html").write_text(html)
    (tmp_path / "b.html").write_text('<h2 id="there"></h2>')
    found = runpy.run_path(SITE / "links.py")["broken_links"](tmp_path)
    assert [message.split(" ", 2)[2] for message in found] == ([fault] if fault else [])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_commands_have_the_flags_that_it_gives_them(page):
    known = commands()
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for name, rest in re.findall(r"(?<!from )\b(parsegym (?:tagger )?[a-z]+) ([^`|\n]*)", text):
        flags = {*re.findall(r"--[a-z-]+", rest)} - {"--help"}
        assert flags <= known.get(name, {}).keys(), name
