import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from parsegym import Parser
from parsegym.agents.search.registry import SEARCHES
from parsegym.tagging import load_tagger


@pytest.fixture(autouse=True)
def _frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def assert_threads_agree(parse, sentences):
    parts = [sentences[start::5] for start in range(5)]
    want = [*map(parse, parts)]
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(parse, parts * 4)] == want * 4
    assert gc.isenabled()


@pytest.mark.parametrize("search", [*SEARCHES])
def test_threads_share_a_parser(linear_parser, sample_dev, search):
    parser = linear_parser.with_search(search)
    assert_threads_agree(
        lambda part: [(each.tree, each.pops, each.confidence) for each in parser.analyse(part)],
        [tree.leaves() for tree in sample_dev],
    )


def test_threads_share_the_bundled_model(sample_dev):
    english = Parser.load()
    assert_threads_agree(
        lambda part: (
            english.analyse(part),
            english.kbest_sents(part, 3),
            english.analyse(part, brackets=[[(0, 2)]] * len(part)),
            english.parse_text(" ".join(part[0])),
        ),
        [tree.leaves() for tree in sample_dev],
    )
    twin = pickle.loads(pickle.dumps(english))
    assert twin.kbest(["Rain", "fell"], 2) == english.kbest(["Rain", "fell"], 2)


@pytest.mark.filterwarnings("ignore:the model has no tag")
@pytest.mark.parametrize("name", ["hmm", "crf", "vocrf", "bilstm-crf"])
def test_threads_share_a_parsers_tagger(linear_parser, sample_dev, cases, name):
    tagger = load_tagger(cases.parent / "tagging" / "released" / f"{name}.tagger")
    parser = Parser.load(linear_parser, tagger=tagger)
    assert_threads_agree(
        lambda part: (parser.analyse(part), tagger.tag_sents(part)),
        [tree.leaves() for tree in sample_dev],
    )
