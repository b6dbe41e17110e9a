"""The teacher's encoder reads each sentence once, and its vectors are kept on disk.

Reading is most of what a teacher costs on a CPU. So the encoder is cut short, stays frozen and
multiplies in 8 bits.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from parsegym.agents.scorers.neural.encoder import LstmEncoder
from parsegym.agents.scorers.neural.examples import IndexedSentences
from parsegym.agents.scorers.neural.pretrained import TransformerEncoder
from parsegym.core.saving import atomic_write
from parsegym.corpus.trees import Sentences
from parsegym.nn.int8 import quantize_linears

_CHUNK_WORDS, _SAMPLE_SENTENCES = 20_000, 60


def save_lower_layers(name: str, layers: int, folder: Path) -> None:
    from transformers import AutoModel, AutoTokenizer

    AutoModel.from_pretrained(name, num_hidden_layers=layers).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


def claim(result: Path) -> bool:
    """Whether a file is still to be made, and this process is the first to begin it."""
    try:
        Path(f"{result}.claimed").touch(exist_ok=False)
    except FileExistsError:
        return False
    return not result.exists()


def int8_encoder(encoder: TransformerEncoder, sentences: IndexedSentences) -> TransformerEncoder:
    sample = np.linspace(0, len(sentences) - 1, _SAMPLE_SENTENCES, dtype=int)
    quantize_linears(encoder.model, lambda: encoder(sentences.take(sample)))
    return encoder


@torch.no_grad()
def write_vectors(encoder: Path, sentences: IndexedSentences, folder: Path) -> None:
    """Several processes may share the work: each takes the next chunk that none has begun."""
    reader = int8_encoder(TransformerEncoder.fetch(encoder, tuned=False).eval(), sentences)
    folder.mkdir(parents=True, exist_ok=True)
    cuts = np.flatnonzero(np.diff(sentences.offsets[1:] // _CHUNK_WORDS)) + 1
    for index, chunk in enumerate(np.split(np.arange(len(sentences)), cuts)):
        if claim(folder / f"{index}.txt"):
            some = sentences.take(chunk)
            np.save(folder / f"{index}.npy", reader(some).half().numpy())
            with atomic_write(folder / f"{index}.txt") as stream:
                stream.write("".join(f"{' '.join(words)}\n" for words in some).encode())


def lines_of(file: Path) -> list[str]:
    return file.read_text("utf-8").split("\n")[:-1]


class StoredVectors(nn.Module):
    """Stands in for the encoder, on the sentences of some chunks."""

    def __init__(self, files: Iterable[Path]) -> None:
        super().__init__()
        self.rows: dict[str, np.ndarray] = {}
        self.centre: Tensor | None = None
        for file in files:
            lines = lines_of(file)
            ends = np.cumsum([line.count(" ") + 1 for line in lines])
            vectors = np.asarray(np.load(file.with_suffix(".npy"), mmap_mode="r"))
            self.rows.update(zip(lines, np.split(vectors, ends[:-1]), strict=True))

    def forward(self, sentences: Sentences) -> Tensor:
        rows = [self.rows[" ".join(words)] for words in sentences]
        vectors = torch.from_numpy(np.concatenate(rows)).float()
        return vectors if self.centre is None else vectors.sub_(self.centre)


@contextmanager
def reading_from(folder: Path, encoder: LstmEncoder) -> Iterator[None]:
    """Train on stored vectors, less their mean, and then move the mean into a bias.

    The mean is three quarters of a vector's square, so dropout on it would drown the rest.
    """
    real, stored = encoder.pretrained, StoredVectors(sorted(folder.glob("*.txt")))
    stored.centre = stored([line.split(" ") for line in list(stored.rows)[::50]]).mean(0)
    encoder.pretrained = stored
    yield
    encoder.pretrained, first = real, encoder.layers[0]
    first.bias.data -= stored.centre @ encoder.adapter.data @ first.inputs.data
