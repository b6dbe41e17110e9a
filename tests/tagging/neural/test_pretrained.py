import numpy as np
import pytest

from parsegym import InputError
from parsegym.tagging import BiLSTMCRFTagger, load_tagger
from parsegym.tagging.neural.pretrained import load_embeddings

GLOVE = "cat 1 0.1\ndog 1 -0.1\nrun -1 0.1\nsit -1 -0.1\n"


@pytest.mark.parametrize(
    "text", [GLOVE, "4 2\n" + GLOVE, "\ufeff" + GLOVE.replace("\n", " \r\n\r\n").replace(" ", "\t")]
)
def test_glove_and_word2vec_files_read_alike(text, tmp_path):
    (tmp_path / "vectors").write_bytes(text.encode())
    vectors = load_embeddings(tmp_path / "vectors").vectors(["Dog", "unheard", "run"])
    np.testing.assert_allclose(vectors / vectors[0, 0], [[1, -0.1], [0, 0], [-1, 0.1]], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GLOVE + "fox 1\n", ":5: .* 2 numbers"),
        (GLOVE + "fox 1 0,5\n", ":5: .* 2 numbers"),
        (GLOVE + "fox 1 nan\n", ":5: .* 2 numbers"),
        (GLOVE + "fox 0.5 0.5 0.5\n", ":5: .*more than"),
        ("cat,1,2\n", ":1: .*separated by spaces"),
        ("", "holds no embeddings"),
    ],
)
def test_bad_files_name_their_line(text, message, tmp_path):
    (tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_embeddings(tmp_path / "vectors.txt")


def check_words_outside_training(embeddings, tmp_path):
    corpus = [[("cat", "NOUN")], [("run", "VERB")]] * 10
    settings = {"width": 4, "hidden": 4, "characters": False, "dropout": 0, "rate": 0.1}
    BiLSTMCRFTagger.train(corpus, embeddings=embeddings, **settings).save(tmp_path / "tagger")
    tagger = load_tagger(tmp_path / "tagger")
    assert tagger.tag_sents([["dog"], ["sit"]]) == [[("dog", "NOUN")], [("sit", "VERB")]]
    assert tagger.made["embeddings"] == embeddings.name


def test_a_files_vectors_carry_over_to_words_outside_training(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    check_words_outside_training(tmp_path / "glove.txt", tmp_path)


def test_so_do_a_hugging_face_models(tmp_path):
    transformers = pytest.importorskip("transformers")
    import torch

    folder = tmp_path / "tiny-bert"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "do", "##g", "run", "sit"]
    sizes = {"hidden_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes))
    rows = [[0.0, 0]] * 5 + [[1, 0], [1, 1], [1, -1], [-1, 0], [-1, 0]]
    model.get_input_embeddings().weight.data = torch.tensor(rows)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces))
    cat, dog = load_embeddings(folder).vectors(["cat", "Dog"])
    np.testing.assert_allclose(dog, cat, atol=1e-3)
    check_words_outside_training(folder, tmp_path)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(InputError, match="neither a file of embeddings nor a model"):
        load_embeddings(tmp_path)
