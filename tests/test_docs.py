import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "models" / "english.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page)), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / path).exists(), path
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / path).read_text("utf-8"), re.MULTILINE
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
