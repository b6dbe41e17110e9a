"""Checks the built site, where pictures, the navigation and docstrings' links can be seen too."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors = {""}
        self.addresses: set[tuple[str, str]] = set()  # with the tag that holds each
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        for name, value in attributes:
            if value and name == "id":
                self.anchors.add(value)
            elif value and name in ("href", "src"):
                self.addresses.add((tag, value))


def broken_links(site: Path) -> list[str]:
    """A message for each missing file or anchor, and for anything loaded from another host."""
    pages = {path: Page(path) for path in sorted(site.resolve().rglob("*.html"))}
    pages.pop(site.resolve() / "404.html", None)  # its links start from a server's root
    found = []
    for path, page in pages.items():
        for tag, address in sorted(page.addresses):
            parts = urlsplit(address)
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            target = target / "index.html" if target.is_dir() else target
            if parts.netloc:
                fault = None if tag == "a" else "is loaded from another host"
            elif parts.scheme:
                fault = None
            elif not target.is_file() or not target.is_relative_to(site.resolve()):
                fault = "is not in the site"
            else:
                is_known = target not in pages or unquote(parts.fragment) in pages[target].anchors
                fault = None if is_known else "has no such anchor"
            if fault:
                found.append(f"{path.relative_to(site.resolve())}: {address} {fault}")
    return found
