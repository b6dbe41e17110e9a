"""Programs written against a release keep working. Never rewrite released/surface.json."""

import json
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import numpy as np
import public_surface
import pytest

RELEASED = json.loads(Path(__file__).with_name("released").joinpath("surface.json").read_bytes())
# Their defaults are tuned on dev, and may be tuned again.
RECIPES = ("parsegym.agents:TrainingSettings", "parsegym.oracles:DeltaSchedule")


def breaks(old, new, may_retune=False):
    """The ways in which a call that `old` parameters took could fail or change under `new`."""
    old, new = ([each.split(" ", 3) for each in side] for side in (old, new))
    by_name = {name: (place, *rest) for place, (name, *rest) in enumerate(new)}
    for place, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR"):
            if kind not in [each[1] for each in new]:
                yield f"*{name} is gone"
        elif name not in by_name:
            yield f"{name} is gone"
        else:
            new_place, new_kind, *new_default = by_name[name]
            if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
                yield f"{name} is passed in another way"
            elif kind != "KEYWORD_ONLY" and new_place != place:
                yield f"{name} has moved"
            if default and not (new_default and (may_retune or new_default == default)):
                yield f"{name} has another default"
    for name, kind, *default in new:
        if not (default or kind.startswith("VAR") or name in [each[0] for each in old]):
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda a: None, "b is gone"),
        (lambda b=1, a=0: None, "a has moved"),
        (lambda a, *, b=1: None, "b is passed in another way"),
        (lambda a, b=2: None, "b has another default"),
        (lambda a, b=1, *, c: None, "c is new and required"),
    ],
)
def test_a_break_is_noticed(changed, cause):
    old = public_surface.parameters(lambda a, b=1: None)
    assert cause in breaks(old, public_surface.parameters(changed))
    assert not [*breaks(old, public_surface.parameters(lambda a, b=1, c=2: None))]


@pytest.mark.parametrize("module", public_surface.MODULES)
def test_every_name_takes_the_calls_that_it_took(module):
    if module.endswith("triton"):
        pytest.importorskip("triton")
    loaded, faults = import_module(module), []
    for path, old in RELEASED["names"].items():
        home, name = path.split(":")
        if home == module:
            assert name.partition(".")[0] in loaded.__all__
            new, is_recipe = public_surface.describe(attrgetter(name)(loaded)), path in RECIPES
            if isinstance(old, list):
                faults += [f"{name}: {fault}" for fault in breaks(old, new, is_recipe)]
            elif old is not None and new != old and not path.startswith(RECIPES):
                faults.append(f"{name} is {new}")
    assert not faults


def test_every_command_takes_the_flags_that_it_took():
    commands = public_surface.commands()
    for command, old in RELEASED["commands"].items():
        new = commands[command]
        arguments = [name for name in old if name[0] != "-"]
        assert [name for name in new if name[0] != "-"][: len(arguments)] == arguments, command
        assert old.keys() <= new.keys(), command
        assert {*filter(new.get, new)} <= {*filter(old.get, old)}, f"{command} requires more"


@pytest.mark.parametrize("name", public_surface.ENVIRONMENTS)
def test_a_seeded_episode_goes_as_it_did(name):
    have, want = public_surface.episode(name), RELEASED["episodes"][name]
    assert have["spaces"] == want["spaces"]
    assert have["ending"] == want["ending"]
    np.testing.assert_allclose(have["steps"], want["steps"], atol=2e-3)
