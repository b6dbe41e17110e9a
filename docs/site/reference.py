"""A Griffe extension that fits the reference to this source's habits."""

import re
from importlib import import_module
from pprint import pformat
from typing import Any

from griffe import Attribute, Class, Docstring, Extension, Function, Module, Object

_PAGE = re.compile(r"(?<!\[)docs/([\w-]+\.md)")  # as a docstring names one


class Reference(Extension):
    def on_package(self, *, pkg: Module, **_: Any) -> None:
        public = [_exported(module, name) for module, name in _exports(pkg)]
        paths = {each.path for each in public}
        classes = [each for each in public if isinstance(each, Class)]
        for each in classes:
            # What a private base class says is found nowhere else.
            for base in each.mro():
                if base.path not in paths and base.docstring and each.docstring:
                    each.docstring.value += f"\n\n{base.docstring.value}"
        for each in {one.path: one for cls in classes for one in (cls, *cls.mro())}.values():
            _describe_members(each)
        for each in public:
            if each.docstring:
                each.docstring.value = _PAGE.sub(r"[\g<0>](../\1)", each.docstring.value)


def _exported(module: Module, name: str) -> Object:
    if name.isupper() and not callable(value := getattr(import_module(module.path), name)):
        listing = f"```python\n{pformat(value, width=88, compact=True)}\n```"
        module.members[name] = Attribute(name, docstring=Docstring(listing), parent=module)
    elif module[name].is_module:  # a function that is named as its file is
        module.members[name] = module[name][name]
        module.members[name].parent = module
    member = module[name]
    return member.final_target if member.is_alias else member


def _exports(package: Module) -> list[tuple[Module, str]]:
    """The names in the `__all__` of each package under this one."""
    inner = [each for each in package.members.values() if not each.is_alias and each.is_module]
    inner = [each for each in inner if each.is_init_module]
    own = [(each, str(name)) for each in inner for name in each.exports or ()]
    return own + [pair for each in inner for pair in _exports(each)]


def _describe_members(cls: Class) -> None:
    """A field is described by the comment on its line, and an override by what it overrides."""
    for name, member in [*cls.members.items()]:
        if member.is_alias or member.docstring:
            continue
        inherited = (base.members[name].docstring for base in cls.mro() if name in base.members)
        member.docstring = next(filter(None, inherited), None)
        if isinstance(member, Function) or member.docstring or "property" in member.labels:
            continue
        line = member.lines[0].strip() if member.lines else ""
        if (comment := line.partition("  # ")[2]) and not comment.startswith(("noqa", "type:")):
            member.docstring = Docstring(comment, parent=member)
        elif member.value is not None and "NamedTuple" not in map(str, cls.bases):
            del cls.members[name]  # only an assignment, or a default that the signature shows
