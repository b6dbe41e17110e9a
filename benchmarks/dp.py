"""Dynamic programs beside pytorch-crf, torch-struct and SuPar: same values, and how much faster.

    python benchmarks/dp.py [--device cuda] [--grammar MODEL]

With a grammar, its inside and outside passes on a GPU are also timed against one CPU core.
"""

import argparse
import importlib.util
import sys
import time
import types
import warnings

import torch
import torch_struct
import torchcrf

from parsegym import dp

BATCH = 32


def supar_structs():
    """SuPar's dynamic programs, without the parsers and their dependencies."""
    folder = importlib.util.find_spec("supar").submodule_search_locations[0]
    for name, path in (("supar", folder), ("supar.utils", f"{folder}/utils")):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [path]
    return importlib.import_module("supar.structs")


def milliseconds(run, device, budget=0.4):
    """The best of at least three runs after a first: CPU time, or on a GPU elapsed time."""

    def now():
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    result, times = run(), []
    while len(times) < 3 or sum(times) < budget:
        began = now()
        run()
        times.append(now() - began)
    return 1000 * min(times), result


def with_gradient(log_partition, *inputs):
    def run():
        log_z = log_partition().sum()
        return log_z.detach(), *torch.autograd.grad(log_z, inputs)

    return run


def compare(task, device, ours, **peers):
    """Print one row. A peer is a timed function, or that and what puts its result in our form."""
    own_time, want = milliseconds(ours, device)
    times = {}
    for name, peer in peers.items():
        run, convert = peer if isinstance(peer, tuple) else (peer, lambda result: result)
        times[name], have = milliseconds(run, device)
        torch.testing.assert_close(convert(have), want, atol=2e-3, rtol=1e-3)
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


def dense_grammar(device, batch=4, n=15, phrases=30, tags=60):
    terms, rules, roots = inputs = [
        torch.randn(batch, *shape, device=device, requires_grad=True)
        for shape in ((n, tags), (phrases, phrases + tags, phrases + tags), (phrases,))
    ]
    pad, lengths = torch.nn.functional.pad, torch.full((batch,), n, device=device)

    def ours():
        words, tops = pad(terms, (phrases, 0), value=-torch.inf), pad(roots, (0, tags))
        return dp.DensePCFG(words, rules, tops, lengths).log_partition()

    peer = with_gradient(lambda: torch_struct.SentCFG(inputs, lengths).partition, *inputs)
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
    options = parser.parse_args()
    if options.grammar and options.device == "cpu":
        parser.error("--grammar compares a GPU with the CPU, so it needs --device cuda")
    warnings.filterwarnings("ignore", message=".*arg_constraints.*")
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    supar = supar_structs()
    print("| Task | parsegym, ms | Peers, ms | Times the fastest |\n|---|---|---|---|")
    for labels in options.labels:
        chains(labels, options.device, supar)
    span_trees(options.device, supar)
    dense_grammar(options.device)
    if options.grammar:
        sparse_grammar(options.grammar, options.device, options.treebank)


if __name__ == "__main__":
    main()
