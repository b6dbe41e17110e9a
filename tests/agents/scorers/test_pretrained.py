import json
import shutil

import numpy as np
import pytest
import torch

from parsegym import InputError, Parser
from parsegym.agents.scorers.neural import pretrained
from parsegym.agents.scorers.neural.pretrained import TransformerEncoder, windows
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.training.pretraining import pretrain
from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.core import saving
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import induce

transformers = pytest.importorskip("transformers")

LETTERS = "abcdefghijklmnopqrstuvwxyz"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "(", "rain", "##ing", "fell", *LETTERS]
PIECES += [f"##{letter}" for letter in LETTERS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny")
    (path / "vocab.txt").write_text("\n".join(PIECES))
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 20}
    config = transformers.BertConfig(
        vocab_size=len(PIECES), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained(path)
    return path


@pytest.mark.parametrize("size", [1, 2, 5, 16])
def test_windows_give_each_piece_once_and_with_context(size):
    for count in range(1, 60):
        pieces = list(range(count))
        parts = [(pieces[window], own) for window, own in windows(count, size)]
        assert [piece for seen, own in parts for piece in seen[own]] == pieces
        for seen, own in parts:
            assert len(seen) <= size
            assert seen[0] == 0 or own.start >= size // 4


def test_words_get_their_own_pieces(folder):
    encoder = TransformerEncoder.fetch(folder, tuned=False).eval()
    words = ["raining", "-LRB-", "\u200b", "fell"]
    ids = [PIECES.index(p) for p in ("[CLS]", "rain", "##ing", "(", "[UNK]", "fell", "[SEP]")]
    states = transformers.AutoModel.from_pretrained(folder)(torch.tensor([ids]))[0][0]
    want = torch.stack([(states[1] + states[2]) / 2, *states[3:6]])
    have = encoder([["a"], words, ["rain"] * 6])[1:5]
    torch.testing.assert_close(have, want, atol=1e-4, rtol=0)


def test_a_long_sentence_is_read_in_windows(folder):
    encoder = TransformerEncoder.fetch(folder, tuned=False).eval()
    words = list(LETTERS) * 4
    have = encoder([words])
    assert len(have) == len(words)
    torch.testing.assert_close(have[:8], encoder([words[:16]])[:8])
    torch.testing.assert_close(have[-8:], encoder([words[-16:]])[-8:])
    assert len(encoder([["x" * 90]])) == 1


@pytest.mark.parametrize("tuned", [False, True])
def test_a_saved_model_holds_its_encoder(folder, tmp_path, tuned):
    trees = load_treebank("sample:train", max_length=8, limit=4)
    copy = shutil.copytree(folder, tmp_path / "encoder")
    settings = ScorerSettings(16, 16, 1, span_hidden=16, tune_pretrained=tuned)
    scorer = fit_neural(trees, induce(trees), encoder=str(copy), epochs=2, settings=settings)
    shutil.rmtree(copy)
    saved = scorer.to_saved()
    assert str(tmp_path) not in str(saved.fields)
    assert saved.arrays["encoder.adapter"].any()
    name = "encoder.layer.0.output.dense.weight"
    first = transformers.AutoModel.from_pretrained(folder).state_dict()[name].numpy()
    assert (saved.arrays[f"encoder.pretrained.model.{name}"] != first).any() == tuned
    saving.save(tmp_path / "model", saved)
    again = saving.load(tmp_path / "model", {"neural": NeuralScorer.from_saved})
    np.testing.assert_array_equal(*(s.tables([["rain", "fell"]]).left for s in (scorer, again)))


def test_an_encoder_is_tuned_by_default_in_bfloat16_where_there_is_any(folder, monkeypatch):
    encoder = TransformerEncoder.fetch(folder, ScorerSettings().tune_pretrained)
    dense, kinds = encoder.model.encoder.layer[0].output.dense, []
    dense.register_forward_hook(lambda _, __, output: kinds.append(output.dtype))
    for has_it in (False, True):
        monkeypatch.setattr(pretrained, "has_bfloat16", lambda _, has_it=has_it: has_it)
        dense.zero_grad()
        encoder.train()([["rain", "fell"]])[:, 0].sum().backward()
        assert dense.weight.grad.any()
    encoder.eval()([["rain"]])
    assert kinds == [torch.float32, torch.bfloat16, torch.float32]


def test_a_folder_with_no_tokenizer_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "encoder", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(InputError, match=r"encoder: .*tokenizer"):
        TransformerEncoder.fetch(copy, tuned=False)


def test_an_encoders_own_code_never_runs(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "encoder")
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    config = json.loads((copy / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (copy / "config.json").write_text(json.dumps(config))
    TransformerEncoder.blank(TransformerEncoder.fetch(copy, tuned=False).fields)
    (copy / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(InputError, match="cannot load this"):
        TransformerEncoder.fetch(copy, tuned=False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_tunes_and_parses_on_cuda(folder):
    trees = load_treebank("sample:train", max_length=12, limit=16)
    grammar, settings = induce(trees), ScorerSettings(32, 32, 1, span_hidden=32)
    scorer = fit_neural(trees, grammar, encoder=folder, device="cuda", settings=settings)
    loaded = NeuralScorer.from_saved(scorer.to_saved())
    on_cpu = Parser(grammar, pretrain(grammar, loaded, None, [], 0))
    before = torch.cuda.memory_allocated()
    on_gpu = Parser.load(on_cpu, device="cuda")
    assert torch.cuda.memory_allocated() > before
    sentences = [tree.leaves() for tree in trees]
    pairs = zip(on_cpu.analyse(sentences), on_gpu.analyse(sentences), strict=True)
    assert sum(a.tree == b.tree for a, b in pairs) >= len(trees) - 1


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot load this as a Hugging Face encoder"):
        TransformerEncoder.fetch(tmp_path, tuned=False)
