"""What a release offers to programs, as plain data.

With a release installed, `python tests/public_surface.py FILE` records it.
"""

import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import typer

MODULES = [
    "parsegym",
    *(f"parsegym.{name}" for name in ("agents", "agents.sb3", "cli", "core", "corpus", "dp")),
    *(f"parsegym.{name}" for name in ("dp.sparse", "dp.pcfg_sparse_triton", "envs", "eval")),
    *(f"parsegym.{name}" for name in ("grammar", "oracles", "smoothing", "tagging")),
]
ENVIRONMENTS = ["AgendaParse-v0", "AgendaPriority-v0"]


def is_plain(value):
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def parameters(function):
    """Each is "name KIND", with " = default" if it has one."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        f"{each.name} {each.kind.name}"
        + (f" = {each.default!r}" if is_plain(each.default) else " = ...")
        * (each.default is not each.empty)
        for each in found
    ]


def describe(value):
    if is_plain(value):
        return repr(value)
    return parameters(value) if callable(value) else None


def names():
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}:{name}"
            found[path] = describe(value)
            for owner in value.__mro__ if inspect.isclass(value) else ():
                if owner.__module__.startswith("parsegym"):
                    members = [member for member in vars(owner) if not member.startswith("_")]
                    found |= {f"{path}.{each}": describe(getattr(value, each)) for each in members}
    return found


def commands(command=None, path="parsegym"):
    """Each command's arguments in order and its flags, with whether they are required."""
    command = command or typer.main.get_command(import_module("parsegym.cli").app)
    found = {path: {}}
    for each in command.params:
        is_flag = each.opts[0].startswith("-")
        for name in [*each.opts, *each.secondary_opts] if is_flag else [each.name]:
            found[path][name] = each.required
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{path} {name}")
    return found


def episode(name):
    """A row for each step of a seeded episode, with its spaces and its ending."""
    env, rng = gymnasium.make(f"parsegym:{name}", max_length=8), np.random.default_rng(0)
    seen, first = env.reset(seed=3)
    rows, has_ended = [], False
    while not has_ended:
        if isinstance(env.action_space, gymnasium.spaces.Discrete):
            action = int(rng.choice(np.flatnonzero(seen["action_mask"])[[0, 0, 0, -1]]))
        else:
            action = rng.uniform(-0.2, 0.2, env.action_space.shape).astype(np.float32)
        seen, reward, has_ended, _, info = env.step(action)
        flat = gymnasium.spaces.flatten(env.observation_space, seen).astype(float)
        rows.append([round(float(x), 5) for x in (1e3 * reward, flat @ np.cos(range(len(flat))))])
    ending = {key: str(value) for key, value in sorted((first | info).items())}
    spaces = [repr(env.action_space), repr(env.observation_space)]
    return {"spaces": spaces, "ending": ending, "steps": rows}


if __name__ == "__main__":
    parts = {"names": names(), "commands": commands()}
    parts["episodes"] = {name: episode(name) for name in ENVIRONMENTS}
    lines = {
        part: ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
        for part, rows in parts.items()
    }
    text = ",\n".join(f'"{part}": {{\n{rows}\n}}' for part, rows in lines.items())
    Path(sys.argv[1]).write_text(f"{{\n{text}\n}}\n", encoding="utf-8")
