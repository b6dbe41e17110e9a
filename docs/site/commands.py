"""The reference for the commands, in Markdown, from the same declarations as `--help`."""

from collections.abc import Iterator
from html import escape
from typing import Any

import typer

from parsegym.cli import app


def describe_commands() -> str:
    return "\n".join(_sections(typer.main.get_command(app), "parsegym")) + "\n"


def _sections(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for own, child in command.commands.items():
            yield from _sections(child, f"{name} {own}")
        return
    context = typer.Context(command, info_name=name)
    yield f"\n## {name}\n\n```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```\n"
    yield f"{command.help}\n\n| Argument or option | Meaning |\n|---|---|"
    for record in filter(None, (each.get_help_record(context) for each in command.params)):
        spelling, meaning = (_cell(text) for text in record)
        yield f"| <code>{spelling}</code> | {meaning} |"


def _cell(text: str) -> str:
    plain = escape(" ".join(text.replace("\\[", "[").split()), quote=False)
    return plain.translate({ord(mark): f"&#{ord(mark)};" for mark in "|[]*_"})
