"""Dynamic programs beside pytorch-crf, torch-struct and SuPar: same values, and how much faster.

    python benchmarks/dp.py [--device cuda] [--grammar MODEL] [--only chain crf ...]

With a grammar, its inside and outside passes on a GPU are also timed against one CPU core.
"""

import argparse
import importlib.util
import resource
import sys
import time
import types
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
import torch_struct
import torchcrf

from parsegym import dp

BATCH = 32
PARTS = ["chain", "crf", "many-labels", "semi-markov", "tree", "pcfg", "memory"]


def supar_structs():
    """SuPar's dynamic programs, without the parsers and their dependencies."""
    folder = importlib.util.find_spec("supar").submodule_search_locations[0]
    for name, path in (("supar", folder), ("supar.utils", f"{folder}/utils")):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [path]
    return importlib.import_module("supar.structs")


def milliseconds(runs, device, budget=0.25):
    """Each run's result and best time: CPU time, or on a GPU elapsed time. They take turns."""

    def timed(run):
        clock, wait = time.process_time, lambda: None
        if device != "cpu":
            clock, wait = time.perf_counter, torch.cuda.synchronize
        wait()
        began = clock()
        result = run()
        wait()
        return clock() - began, result

    firsts = [timed(run) for run in runs]
    best = [first for first, _ in firsts]
    for _ in range(3):
        for index, run in enumerate(runs):
            spent = 0
            # A peer that takes seconds has no compiling to amortize, and runs once.
            while spent < budget / 3 and (index == 0 or device != "cpu" or best[index] < 3):
                seconds, _ = timed(run)
                best[index], spent = min(best[index], seconds), spent + seconds
    return [1000 * seconds for seconds in best], [result for _, result in firsts]


def with_gradient(log_partition, *inputs):
    def run():
        log_z = log_partition().sum()
        return log_z.detach(), *torch.autograd.grad(log_z, inputs)

    return run


def compare(task, device, ours, **peers):
    """Print one row. A peer is a timed function, or that and what puts its result in our form."""
    pairs = [p if isinstance(p, tuple) else (p, lambda result: result) for p in peers.values()]
    (own_time, *others), (want, *results) = milliseconds([ours, *(run for run, _ in pairs)], device)
    for (_, convert), have in zip(pairs, results, strict=True):
        torch.testing.assert_close(convert(have), want, atol=2e-3, rtol=1e-3)
    times = dict(zip(peers, others, strict=True))
    shown = ", ".join(f"{name} {value:.1f}" for name, value in times.items())
    print(
        f"| {task} | {own_time:.2f} | {shown} | {min(times.values()) / own_time:.1f} |", flush=True
    )


def chains(labels, device, supar, n=30):
    emissions = torch.randn(BATCH, n, labels, device=device, requires_grad=True)
    lengths = torch.full((BATCH,), n, device=device)
    crf = torchcrf.CRF(labels).to(device)
    transitions = torch.nn.init.normal_(crf.transitions)
    torch.nn.init.zeros_(crf.start_transitions)
    torch.nn.init.zeros_(crf.end_transitions)
    by_time, mask = emissions.transpose(0, 1), torch.ones(n, BATCH, dtype=torch.bool, device=device)

    def ours():
        return dp.LinearChain(emissions, transitions, lengths)

    def by_supar():
        bordered = torch.nn.functional.pad(transitions, (0, 1, 0, 1))
        return supar.LinearChainCRF(emissions, bordered, lengths)

    def by_torch_struct():
        first = torch.nn.functional.pad(emissions[:, :1, None], (0, 0, 0, 0, 0, n - 2))
        return torch_struct.LinearChainCRF(emissions[:, 1:, :, None] + transitions.T + first)

    inputs = emissions, transitions
    sums = {
        "pytorch-crf": with_gradient(lambda: crf._compute_normalizer(by_time, mask), *inputs),
        "SuPar": with_gradient(lambda: by_supar().log_partition, *inputs),
    }
    best = {
        "pytorch-crf": (torch.no_grad()(lambda: crf.decode(by_time, mask)), lengths.new_tensor),
        "SuPar": lambda: by_supar().argmax,
    }
    # Its parallel scan is cubic in the labels: beyond this it is a hundred times slower, or worse.
    if labels <= (17 if device == "cpu" else 50):
        sums["torch-struct"] = with_gradient(lambda: by_torch_struct().partition, *inputs)
        best["torch-struct"] = (
            lambda: by_torch_struct().argmax,
            lambda edges: torch_struct.LinearChain.from_parts(edges)[0].to(device),
        )
    task = f"Chain, {labels} labels"
    compare(
        f"{task}: log Z and gradient",
        device,
        with_gradient(lambda: ours().log_partition(), *inputs),
        **sums,
    )
    compare(f"{task}: Viterbi", device, lambda: ours().argmax(), **best)


def crf_layers(device, labels=17, n=30):
    """Both layers from one state dict, on sentences of 15 to 30 words."""
    theirs, ours = torchcrf.CRF(labels).to(device), dp.CRF(labels).to(device)
    ours.load_state_dict(theirs.state_dict())
    emissions = torch.randn(n, BATCH, labels, device=device, requires_grad=True)
    tags = torch.randint(labels, (n, BATCH), device=device)
    mask = (torch.arange(n)[:, None] < torch.linspace(n, n // 2, BATCH)).to(device)
    tasks = {
        "loss and gradient": lambda crf: with_gradient(
            lambda: crf(emissions, tags, mask), emissions, *crf.parameters()
        ),
        "decode": lambda crf: torch.no_grad()(lambda: crf.decode(emissions, mask)),
    }
    for name, task in tasks.items():
        row = f"CRF layer, {labels} labels: {name}"
        compare(row, device, task(ours), **{"pytorch-crf": task(theirs)})


def beside_reference(task, device, make, method):
    runs = [lambda backend=backend: method(make(backend)) for backend in ("auto", "reference")]
    compare(task, device, runs[0], reference=runs[1])


def many_labels(device, supar, labels=200, n=30):
    emissions = torch.randn(BATCH, n, labels, device=device)
    transitions = torch.randn(labels, labels, device=device)
    chain, bordered = (
        dp.LinearChain(emissions, transitions),
        torch.nn.functional.pad(transitions, (0, 1, 0, 1)),
    )
    task = f"Chain, {labels} labels"
    compare(
        f"{task}: entropy",
        device,
        chain.entropy,
        SuPar=torch.no_grad()(lambda: supar.LinearChainCRF(emissions, bordered).entropy),
    )
    compare(
        f"{task}: scores of the 5 best",
        device,
        lambda: chain.topk(5).scores.T,
        SuPar=torch.no_grad()(lambda: supar.LinearChainCRF(emissions, bordered).kmax(5)),
    )


def sampling_megabytes(labels=1000, n=30):
    """In a new process: how far its peak memory rises, and to what."""
    torch.set_num_threads(1)
    dp.LinearChain(torch.randn(1, 2, 3), torch.randn(3, 3)).sample(1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    dp.LinearChain(torch.randn(BATCH, n, labels), torch.randn(labels, labels)).sample(10)
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (after - before) / 1024, after / 1024


def semi_markov(device, n=30, widths=6, labels=17):
    inputs = [
        torch.randn(shape, device=device, requires_grad=True)
        for shape in ((BATCH, n, widths, labels), (labels, labels))
    ]

    def make(backend):
        return dp.SemiMarkovChain(*inputs, backend=backend)

    task = "Semi-Markov chain"
    beside_reference(
        f"{task}: log Z and gradient",
        device,
        make,
        lambda s: with_gradient(s.log_partition, *inputs)(),
    )
    beside_reference(f"{task}: best segments", device, make, lambda s: s.argmax())


def span_trees(device, supar, n=40, labels=30):
    scores = torch.randn(BATCH, n, n + 1, labels, device=device, requires_grad=True)
    lengths = torch.full((BATCH,), n, device=device)
    # Each peer gets its own layout, so that no conversion is timed.
    inclusive = scores.detach()[:, :, 1:].clone().requires_grad_()
    square = torch.nn.functional.pad(scores.detach(), (0, 0, 0, 0, 0, 1)).requires_grad_()

    def from_marks(marks):
        used, label = torch.nn.functional.pad(marks, (0, 0, 1, 0)).max(-1)
        return label.where(used > 0, -1)

    def supar_best():
        top, label = square.detach().max(-1)
        return supar.ConstituencyCRF(top, lengths).argmax, label

    def from_lists(result):
        trees, label = result
        found = torch.full_like(label, -1)
        for b, spans in enumerate(trees):
            start, end = zip(*spans, strict=True)
            found[b, start, end] = label[b, start, end]
        return found[:, :n]

    compare(
        "Span tree: log Z and gradient",
        device,
        with_gradient(lambda: dp.SpanTree(scores, lengths).log_partition(), scores),
        **{
            "torch-struct": (
                with_gradient(
                    lambda: torch_struct.TreeCRF(inclusive, lengths).partition, inclusive
                ),
                lambda result: (result[0], torch.nn.functional.pad(result[1], (0, 0, 1, 0))),
            ),
            "SuPar": (
                with_gradient(
                    lambda: supar.ConstituencyCRF(square.logsumexp(-1), lengths).log_partition,
                    square,
                ),
                lambda result: (result[0], result[1][:, :n]),
            ),
        },
    )
    compare(
        "Span tree: best tree",
        device,
        lambda: dp.SpanTree(scores, lengths).argmax(),
        **{
            "torch-struct": (lambda: torch_struct.TreeCRF(inclusive, lengths).argmax, from_marks),
            "SuPar": (supar_best, from_lists),
        },
    )


def dense_grammar(device, batch=BATCH, n=30, phrases=30, tags=60):
    terms, rules, roots = inputs = [
        torch.randn(batch, *shape, device=device, requires_grad=True)
        for shape in ((n, tags), (phrases, phrases + tags, phrases + tags), (phrases,))
    ]
    pad, lengths = torch.nn.functional.pad, torch.full((batch,), n, device=device)

    def ours():
        words, tops = pad(terms, (phrases, 0), value=-torch.inf), pad(roots, (0, tags))
        return dp.DensePCFG(words, rules, tops, lengths).log_partition()

    def peer():
        # It holds a quarter of a gigabyte a sentence, and on a CPU is fastest with one at a time.
        size, found = 1 if device == "cpu" else batch, []
        for *own, sizes in zip(*(each.split(size) for each in (*inputs, lengths)), strict=True):
            log_z = torch_struct.SentCFG(own, sizes).partition.sum()
            found.append((log_z.detach()[None], *torch.autograd.grad(log_z, own)))
        log_z, *gradients = map(torch.cat, zip(*found, strict=True))
        return log_z.sum(), *gradients

    task = "Dense PCFG: log Z and gradient"
    compare(task, device, with_gradient(ours, *inputs), **{"torch-struct": peer})


def sparse_grammar(path, device, treebank, n=25):
    """Sentences of n words. The CPU side is the parser's own kernel, a sentence at a time."""
    from parsegym.corpus import read_tagged
    from parsegym.dp.sparse.grammar import SparseGrammar
    from parsegym.dp.sparse.triton import DeviceGrammar
    from parsegym.grammar import Grammar

    grammar = Grammar.load(path)
    rules = grammar.binary, grammar.binary_logp, grammar.unary, grammar.unary_logp
    on_cpu = SparseGrammar(len(grammar.symbols), grammar.start, *rules)
    sentences = [[word for word, _ in s[:n]] for s in read_tagged(treebank) if len(s) >= n][:BATCH]
    axioms = [grammar.axioms(words) for words in sentences]
    terminals = torch.full((len(axioms), n, on_cpu.symbols), -torch.inf)
    for row, words in zip(terminals, axioms, strict=True):
        positions = torch.repeat_interleave(torch.tensor(words.offsets).long().diff())
        row[positions, torch.tensor(words.symbols).long()] = torch.tensor(words.logp).float()
    terminals = terminals.to(device)

    for reduction in ("sum", "max"):
        on_gpu = DeviceGrammar(on_cpu, device, maximum=reduction == "max")
        passes = {
            "inside": (
                lambda g=on_gpu: g.inside(terminals).log_z,
                lambda r=reduction: [on_cpu.log_partition(w, None, r) for w in axioms],
            ),
            "inside and outside": (
                lambda g=on_gpu: g.inside_outside(terminals)[0],
                lambda r=reduction: [on_cpu.inside_outside(w, None, r)[0] for w in axioms],
            ),
        }
        for name, (ours, one_core) in passes.items():
            task = f"Grammar of {on_cpu.symbols} symbols: {name}, {reduction}"
            compare(task, device, ours, **{"one CPU core": (one_core, terminals.new_tensor)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--grammar")
    parser.add_argument("--treebank", default="craft:dev")
    parser.add_argument("--labels", type=int, nargs="*", default=[17, 50, 400])
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    if options.grammar and options.device == "cpu":
        parser.error("--grammar compares a GPU with the CPU, so it needs --device cuda")
    warnings.filterwarnings("ignore", message=".*arg_constraints.*")
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.set_num_threads(1)
    supar = supar_structs()
    print("| Task | parsegym, ms | Peers, ms | Times the fastest |\n|---|---|---|---|")
    device = options.device
    rows = {
        "chain": lambda: [chains(labels, device, supar) for labels in options.labels],
        "crf": lambda: crf_layers(device),
        "many-labels": lambda: many_labels(device, supar),
        "semi-markov": lambda: semi_markov(device),
        "tree": lambda: span_trees(device, supar),
        "pcfg": lambda: dense_grammar(device),
    }
    for part, run in rows.items():
        if part in options.only:
            torch.manual_seed(0)
            run()
    if options.grammar:
        sparse_grammar(options.grammar, device, options.treebank)
    if "memory" in options.only and device == "cpu":
        with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
            rise, peak = pool.submit(sampling_megabytes).result()
        print(f"10 samples at 1,000 labels raise peak memory by {rise:.0f} MB, to {peak:.0f} MB.")


if __name__ == "__main__":
    main()
