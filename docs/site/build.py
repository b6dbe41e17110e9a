"""Build the manual into build/manual/site, and fail if a link in it is broken. Needs no network."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from commands import describe_commands
from links import Page, broken_links

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "manual"
PAGES = ["*.md", "models/*.md", "docs/**/*.md", "docs/**/*.png", "docs/**/*.svg", "docs/**/*.css"]
LINK_TO_CODE = re.compile(r"(?<=\]\()([\w./-]+)\.py(?=\))")


def copy(patterns: list[str], folder: Path) -> None:
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        target = folder / path.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def copy_package(folder: Path) -> None:
    """The repository's root is the package, so the reference needs a copy under its name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    packages = project["tool"]["setuptools"]["packages"]
    copy(["/".join([*name.split(".")[1:], "*.py"]) for name in packages], folder / "parsegym")


def show_linked_code(pages: Path) -> None:
    """Make a page of each Python file that is linked to, which a browser would only download."""
    for page in [*pages.rglob("*.md")]:
        text = page.read_text("utf-8")
        for stem in LINK_TO_CODE.findall(text):
            name = (page.parent / f"{stem}.py").resolve().relative_to(pages.resolve())
            code = (ROOT / name).read_text("utf-8")
            listing = (pages / name).with_suffix(".md")
            listing.parent.mkdir(parents=True, exist_ok=True)
            listing.write_text(f"# `{name.as_posix()}`\n\n````python\n{code}````\n", "utf-8")
        page.write_text(LINK_TO_CODE.sub(r"\1.md", text), "utf-8")


def undocumented(source: Path, site: Path) -> list[str]:
    """A message for each name in a package's `__all__` that the reference lacks."""
    pages = (site / "docs" / "reference").glob("*.html")
    anchors = {anchor for page in pages for anchor in Page(page).anchors}
    names = [
        ".".join([*path.parent.relative_to(source).parts, name])
        for path in source.glob("parsegym/*/**/__init__.py")
        for listed in re.findall(r"^__all__ = (\[.*?\])", path.read_text("utf-8"), re.M | re.S)
        for name in ast.literal_eval(listed)
    ]
    return [f"{name} is not in the reference" for name in sorted({*names} - anchors)]


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    pages = WORK / "pages"
    copy(PAGES, pages)
    copy_package(WORK / "source")
    show_linked_code(pages)
    with (pages / "docs" / "reference" / "commands.md").open("a", encoding="utf-8") as page:
        page.write(describe_commands())
    for name in ("zensical.toml", "reference.py"):
        shutil.copy(HERE / name, WORK)
    if subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=WORK).returncode:
        sys.exit(1)
    if broken := broken_links(WORK / "site") + undocumented(WORK / "source", WORK / "site"):
        sys.exit("\n".join(broken))
    print(f"The manual is at {WORK / 'site' / 'index.html'}")


if __name__ == "__main__":
    main()
