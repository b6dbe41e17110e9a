"""The commands as whole processes: on two cores, on a million sentences, on two ranks, and killed.

python benchmarks/large_jobs.py jobs | million | ranks [SEEDS [one|torchrun|jobs]] | kills [neural]
"""

import filecmp
import hashlib
import os
import random
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from shared import grammar

from parsegym.corpus import read_text

OUT = Path("out/large_jobs")
ALONE = [sys.executable, "-m", "parsegym"]
# torchrun listens on every address, so it gets a network of its own, which has only loopback.
TWO_RANKS = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && GLOO_SOCKET_IFNAME=lo "$@"', "sh"]
TWO_RANKS += [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
TWO_RANKS += ["--master-addr", "127.0.0.1", "-m", "parsegym"]


def run(*arguments, launcher=ALONE):
    """Seconds on the wall and on the CPU, and the largest process's peak megabytes."""
    began = time.perf_counter()
    with subprocess.Popen([*launcher, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def text(sentences, longest):
    """CRAFT's sentences in a cycle. Each starts with a new word, which no cache can have seen."""
    path = OUT / f"{sentences}.txt"
    rests = [" ".join(words[1:]) for words in read_text("craft:train") if len(words) <= longest]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(
            f"Abc{k} {rest}\n" for k, rest in enumerate(islice(cycle(rests), sentences))
        )
    return path


def jobs():
    source = text(100_000, 500)
    run("parse", "sample", "--out", OUT / "warm")
    one = run("parse", source, "--out", OUT / "one")[0]
    print(f"One process: {one:.1f} s", flush=True)
    for name, options, launcher in (
        ("--jobs 2", ["--jobs", 2], ALONE),
        ("torchrun", [], TWO_RANKS),
    ):
        two = run("parse", source, "--out", OUT / "two", *options, launcher=launcher)[0]
        is_same = filecmp.cmp(OUT / "one", OUT / "two", shallow=False)
        print(f"{name}: {two:.1f} s, {one / two:.2f} times; identical: {is_same}", flush=True)


def million():
    run("parse", "sample", "--out", OUT / "warm")
    for sentences in (100_000, 1_000_000):
        wall, cpu, megabytes = run("parse", text(sentences, 15), "--out", OUT / "trees")
        print(f"{sentences:,}: {wall:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB", flush=True)


def training(treebank, *options):
    grammar("default")
    return "train", treebank, "--model", "out/grammars/default.grammar", "--alpha", 0.003, *options


def ranks(seeds="012", *names):
    """The default recipe on the latent grammar, and the share of it that is policy gradient."""
    grammar("4")
    ways = {"one": (ALONE, []), "torchrun": (TWO_RANKS, []), "jobs": (ALONE, ["--jobs", "2"])}
    for seed in seeds:
        for name in names or ways:
            (launcher, options), out = ways[name], Path(f"out/ranks-{name}-{seed}.model")
            command = [*launcher, "train", "craft:train", "--model", "out/grammars/4.grammar"]
            command += ["--alpha", "0.003", "--seed", seed, "--out", out, *options]
            began = time.perf_counter()
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                said = [(line[:9].strip(), time.perf_counter() - began) for line in process.stderr]
            whole, at = time.perf_counter() - began, dict(said)
            assert process.returncode == 0, said
            digest = hashlib.sha256(out.read_bytes()).hexdigest()[:8]
            epochs = at["epoch 16"] - at["start"]
            print(f"Seed {seed}, {name}: {whole:.0f} s, {epochs:.0f} of them epochs; file {digest}")


def kills(priority="linear"):
    """Each life is cut at a random moment, from its start to well past its first checkpoint."""
    rng, command = random.Random(0), training("craft:dev", "--epochs", 80)
    if priority == "neural":
        command = training("sample:train", "--priority", "neural", "--scorer-epochs", 30)
    run(*command, "--epochs", 1, "--scorer-epochs", 1, "--out", OUT / "warm")
    start = run(*command, "--epochs", 0, "--scorer-epochs", 1, "--out", OUT / "warm")[0]
    whole = run(*command, "--out", OUT / "unbroken")[0]
    resuming, states, killed = [*map(str, command), "--resume", "--out", OUT / "killed"], set(), 0
    while killed < 20 and not (OUT / "killed").exists():
        with subprocess.Popen([*ALONE, *resuming], stderr=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0, start + whole / 12))
            killed += process.poll() is None
            process.kill()
        if (checkpoint := OUT / "killed.checkpoint").exists():
            states.add(checkpoint.stat().st_mtime_ns)
    if not (OUT / "killed").exists():
        run(*resuming)
    is_same = filecmp.cmp(OUT / "killed", OUT / "unbroken", shallow=False)
    print(f"{killed} kills, {len(states)} checkpoints; identical: {is_same}")


if __name__ == "__main__":
    shutil.rmtree(OUT := OUT / sys.argv[1], ignore_errors=True)
    OUT.mkdir(parents=True)
    {"jobs": jobs, "million": million, "ranks": ranks, "kills": kills}[sys.argv[1]](*sys.argv[2:])
