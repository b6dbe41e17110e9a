"""The BiLSTM-CRF tagger and its choice of decoders."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.checkpoint import Checkpoint, fingerprint
from ...core.checks import require_setting
from ...core.errors import InputError
from ...core.saving import Saved, StrPath, require
from ...dp.chain.linear import LinearChain
from ...nn.loop import seeded
from ..automaton import Automaton
from ..data import Corpus, Examples, Index, Progress, Text, corpus_name, load_tagged
from ..scoring import evaluate_tagger
from ..tagger import Tagger, saved_scores, saved_strings
from .networks import ARCHITECTURES, UNSEEN, BiLSTM, WordEncoder, inside
from .pretrained import WordVectors, load_embeddings
from .relaxed import Chain, cold_start, descend, log_shares, tailor
from .training import BiLSTMSettings, PaddedBatch, batches, fit, forgetting_odds

_DECODING_TOKENS = 1024
_WORDS_AT_ONCE = 2048


class Decoder(NamedTuple):
    name: str
    network: str = ""  # a key of the tagger's networks
    steps: int = 0
    rate: float = 0.0


DECODERS = {
    decoder.name: decoder
    for decoder in (
        Decoder("viterbi"),
        Decoder("descent", steps=30, rate=1.0),
        Decoder("network", "network"),
        Decoder("local", "local"),
        Decoder("tailored", "network", 10, 0.001),
        Decoder("warm-start", "network", 10, 5.0),
    )
}


class Energy(nn.Module):
    """The CRF: word vectors, a BiLSTM for emissions, and transitions."""

    def __init__(
        self, words: Index, tags: int, pretrained: WordVectors | None, settings: BiLSTMSettings
    ) -> None:
        super().__init__()
        self.encoder = WordEncoder(words, settings.width, settings.characters, pretrained)
        self.emit = BiLSTM(self.encoder.width, settings.hidden, tags, settings.dropout)
        self.transitions = nn.Parameter(torch.zeros(tags, tags))
        self.edges = nn.Parameter(torch.zeros(2, tags))  # for the first tag, and the last

    def forward(self, vectors: Tensor, lengths: Tensor) -> Chain:
        emissions = self.emit(vectors, lengths)
        emissions[:, 0] += self.edges[0]
        emissions[torch.arange(len(lengths)), lengths - 1] += self.edges[1]
        return Chain(emissions, self.transitions, lengths)


class BiLSTMCRFTagger(Tagger):
    """A BiLSTM-CRF, decoded by Viterbi or by one of the searches of Tu and Gimpel (2019)."""

    def __init__(
        self, tags: Sequence[str], energy: Energy, settings: BiLSTMSettings, made: dict[str, Any]
    ) -> None:
        super().__init__(tags, energy.encoder.words, made)
        self._energy, self._settings = energy, settings
        self._networks: dict[str, nn.Module] = {}
        self._decoder = DECODERS["viterbi"]
        self._known = self._encode(self._words.items)
        steps = np.pad(energy.transitions.numpy(force=True), ((1, 0), (0, 1)))
        self._chain = Automaton(
            np.broadcast_to(np.arange(len(tags)) + 1, steps[:, 1:].shape), steps
        )
        self._unchained = Automaton.without_history(len(tags))

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        *,
        dev: Corpus | None = None,
        embeddings: StrPath | None = None,
        checkpoint: StrPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "BiLSTMCRFTagger":
        """Train with the keywords of `BiLSTMSettings`. With `dev`, keep the epoch best on it.

        Args:
            embeddings: A GloVe or word2vec text file, or a Hugging Face model's name or folder.
            checkpoint: A file to keep the state in between epochs, and to go on from if it exists.
        """
        chosen, examples = BiLSTMSettings(**settings), Examples.of(corpus)
        tuning = None if dev is None else load_tagged(dev)
        pretrained = None if embeddings is None else load_embeddings(embeddings)
        made = examples.origin | asdict(chosen)
        made["embeddings"] = None if embeddings is None else corpus_name(embeddings)
        words = Index(["", *examples.text.words])
        ids = words.known(examples.text.words)
        odds, gold = forgetting_odds(ids), torch.from_numpy(examples.gold).long()
        word_of = torch.from_numpy(ids)

        def loss(batch: PaddedBatch) -> Tensor:
            forgotten = torch.rand(batch.tokens.shape) < odds[batch.tokens]
            distinct, places = (2 * word_of[batch.tokens] + forgotten).unique(return_inverse=True)
            read = spelled.select(distinct // 2)
            read = read._replace(ids=read.ids.masked_fill(distinct % 2 == 1, UNSEEN))
            vectors = nn.functional.embedding(places, energy.encoder(read, chosen.dropout))
            tags = gold[batch.tokens].where(inside(batch.lengths, places.shape[1]), -1)
            return -LinearChain(*energy(vectors, batch.lengths)).log_prob(tags).sum()

        def build() -> "BiLSTMCRFTagger":
            return cls(examples.tags, energy, chosen, made).with_scheme(examples.scheme)

        with seeded(chosen.seed), torch.enable_grad():
            energy = Energy(words, len(examples.tags), pretrained, chosen)
            spelled = energy.encoder.spell(words.items)
            score = None if tuning is None else lambda: evaluate_tagger(build(), tuning).score
            run = fingerprint(made, tuning, ids, examples.gold)
            stage = Checkpoint(checkpoint, "bilstm-crf", run)
            fit(energy, loss, examples.text.offsets, chosen, score, stage, progress)
        return build()

    def train_network(
        self,
        corpus: Corpus,
        architecture: str = "bilstm",
        *,
        local: bool = False,
        cross_entropy: float = 10.0,
        epochs: int = 6,
        dev: Corpus | None = None,
        checkpoint: StrPath | None = None,
        progress: Progress | None = None,
    ) -> "BiLSTMCRFTagger":
        """A copy that also holds a new inference network, which reads the CRF's word vectors.

        Args:
            architecture: "cnn", "bilstm" or "seq2seq".
            local: Train the local baseline, on cross-entropy alone.
            cross_entropy: The weight of the gold tags' cross-entropy beside the frozen energy.
                The paper's 1 is over a point less accurate on ccg's dev set.
            checkpoint: As for `train`. The CRF and its networks may share one file.
        """
        require_architecture(architecture)
        require_setting(0 <= cross_entropy < np.inf, "cross_entropy", cross_entropy, "0 or more")
        settings, sentences = replace(self._settings, epochs=epochs), load_tagged(corpus)
        tuning = None if dev is None else load_tagged(dev)
        text = Text.of([[word for word, _ in sentence] for sentence in sentences])
        gold = torch.from_numpy(self._tag_ids([pair for s in sentences for pair in s])).long()
        words = Index(text.words)
        ids = words.known(text.words)
        odds, word_of = forgetting_odds(ids), torch.from_numpy(ids)
        table = torch.cat([self._encode(words.items), self._encode(words.items, forget=True)])
        emissions = torch.empty(len(gold), len(self.tags))
        for batch, vectors in () if local else self._vectors(text):
            real = inside(batch.lengths, vectors.shape[1])
            emissions[batch.tokens[real]] = self._energy(vectors, batch.lengths).emissions[real]

        def loss(batch: PaddedBatch) -> Tensor:
            forgotten = torch.rand(batch.tokens.shape) < odds[batch.tokens]
            vectors = table[word_of[batch.tokens] + len(words) * forgotten]
            logs = log_shares(network(vectors, batch.lengths))
            of_gold = logs.gather(2, gold[batch.tokens][..., None])[..., 0]
            surprise = -(of_gold * inside(batch.lengths, logs.shape[1])).sum()
            if local:
                return surprise
            chain = Chain(emissions[batch.tokens], self._energy.transitions, batch.lengths)
            return chain.energy(logs.exp()).sum() + cross_entropy * surprise

        role = "local" if local else "network"
        key, tagger = f"{role}/{architecture}", copy(self)
        record = {"epochs": epochs, "tokens": len(gold), "cross_entropy": cross_entropy}
        tagger.made = self.made | {key: record}
        with seeded(settings.seed), torch.enable_grad():
            network = self._new_network(architecture)
            tagger._networks = self._networks | {key: network}
            alone = tagger.with_decoder(role, architecture=architecture)
            score = None if tuning is None else lambda: evaluate_tagger(alone, tuning).score
            run = fingerprint(self.made, record, tuning, ids, gold.numpy())
            stage = Checkpoint(checkpoint, f"{role}-{architecture}", run)
            fit(network, loss, text.offsets, settings, score, stage, progress)
        return tagger

    @property
    def networks(self) -> list[tuple[str, str]]:
        """The networks held: "network" or "local", and the architecture."""
        return [(role, kind) for role, _, kind in (key.partition("/") for key in self._networks)]

    def with_decoder(
        self,
        name: str,
        *,
        architecture: str | None = None,
        steps: int | None = None,
        rate: float | None = None,
    ) -> "BiLSTMCRFTagger":
        """The same model under another search.

        Args:
            name: "viterbi", "descent", "network", "local", "tailored" or "warm-start".
            architecture: Which network to use; by default the first trained.
            steps: Gradient steps for descent, tailoring and warm starts, each of size `rate`.
        """
        require_setting(name in DECODERS, "decoder", name, f"one of {', '.join(DECODERS)}")
        decoder = DECODERS[name]
        if not decoder.steps and (steps, rate) != (None, None):
            raise InputError(f"The {name} decoder takes no steps, so it has no steps or rate.")
        if decoder.network:
            held = [kind for role, kind in self.networks if role == decoder.network]
            if not held or architecture not in (None, *held):
                wanted = architecture or "bilstm"
                require_architecture(wanted)
                raise InputError(
                    f"The {name} decoder needs a network that this tagger lacks. "
                    f"Train it with --{decoder.network} {wanted}, or call train_network."
                )
            decoder = decoder._replace(network=f"{decoder.network}/{architecture or held[0]}")
        elif architecture is not None:
            raise InputError(f"The {name} decoder uses no network, so it has no architecture.")
        if steps is not None:
            require_setting(steps >= 0, "steps", steps, "0 or more")
            decoder = decoder._replace(steps=steps)
        if rate is not None:
            require_setting(0 < rate < np.inf, "rate", rate, "above 0")
            decoder = decoder._replace(rate=rate)
        tagger = copy(self)
        tagger._decoder = decoder
        return tagger

    @torch.no_grad()
    def energies(self, tagged: Iterable[Iterable[tuple[str, str]]]) -> np.ndarray:
        """Each tagging's negative score under the CRF. Viterbi's is the lowest in the scheme."""
        tagged = [list(sentence) for sentence in tagged]
        text = Text.of([[word for word, _ in sentence] for sentence in tagged])
        tags = torch.from_numpy(self._tag_ids([pair for s in tagged for pair in s])).long()
        energies = np.zeros(len(tagged))
        for batch, vectors in self._vectors(text):
            emissions, transitions, lengths = self._energy(vectors, batch.lengths)
            own = tags[batch.tokens].where(inside(lengths, vectors.shape[1]), -1)
            chain = LinearChain(emissions.double(), transitions.double(), lengths)
            energies[batch.sentences] = -chain.score(own).numpy()
        return energies

    def _new_network(self, architecture: str) -> nn.Module:
        sizes = self._energy.encoder.width, self._settings.hidden, len(self.tags)
        return ARCHITECTURES[architecture](*sizes, self._settings.dropout)

    @torch.no_grad()
    def _encode(self, words: Sequence[str], forget: bool = False) -> Tensor:
        encoder = self._energy.encoder
        vectors = torch.empty(len(words), encoder.width)
        for first in range(0, len(words), _WORDS_AT_ONCE):
            spelled = encoder.spell(words[first : first + _WORDS_AT_ONCE])
            if forget:
                spelled.ids.fill_(UNSEEN)
            vectors[first : first + _WORDS_AT_ONCE] = encoder(spelled)
        return vectors

    def _vectors(self, text: Text) -> Iterator[tuple[PaddedBatch, Tensor]]:
        ids, strangers = self._words.extended(text.words)
        word_of, new, size = torch.from_numpy(ids), self._encode(strangers), len(self._known)
        for batch in batches(text.offsets, _DECODING_TOKENS):
            words = word_of[batch.tokens]
            vectors = nn.functional.embedding(words.clamp(max=size - 1), self._known)
            unknown = words >= size
            vectors[unknown] = new[words[unknown] - size]
            yield batch, vectors

    def _batch_tokens(self) -> int:
        return min(50_000, 5_000_000 // len(self.tags))  # enough for batches of like length

    def _decode(self, text: Text) -> np.ndarray:
        scores, automaton = self._scores(text)
        return automaton.best(scores, text.offsets, None)

    @torch.no_grad()
    def _scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        scores = torch.empty(len(text.words), len(self.tags))
        for batch, vectors in self._vectors(text):
            real = inside(batch.lengths, vectors.shape[1])
            scores[batch.tokens[real]] = self._logits(vectors, batch.lengths)[real]
        return scores.numpy(), self._chain if self._decoder.name == "viterbi" else self._unchained

    def _logits(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """Viterbi's emissions, or the scores from which another decoder picks word by word."""
        name, key, steps, rate = self._decoder
        if name in ("network", "local"):
            return self._networks[key](vectors, lengths)
        chain = self._energy(vectors, lengths)
        if name == "viterbi":
            return chain.emissions
        if name == "tailored":
            return tailor(self._networks[key], vectors, chain, steps, rate)
        start = self._networks[key](vectors, lengths) if key else cold_start(chain)
        return descend(chain, start, steps, rate)

    def _to_saved(self) -> Saved:
        arrays = {
            f"{key}/{name}": value.numpy()
            for key, module in ({"energy": self._energy} | self._networks).items()
            for name, value in module.state_dict().items()
        }
        record = {
            "settings": asdict(self._settings),
            "networks": [*self._networks],
            "decoder": self._decoder._asdict(),
        }
        saved, pretrained = (
            Saved("bilstm-crf-tagger", record, arrays),
            self._energy.encoder.pretrained,
        )
        return saved if pretrained is None else saved.with_part("embeddings", pretrained.to_saved())

    @classmethod
    def _from_saved(cls, saved: Saved) -> "BiLSTMCRFTagger":
        def filled(key: str, module: Any) -> Any:
            for name, value in module.state_dict().items():
                value.copy_(torch.tensor(saved_scores(saved, f"{key}/{name}", *value.shape)))
            return module.eval().requires_grad_(False)

        tags, words = saved_strings(saved, "tags"), Index(saved_strings(saved, "words"))
        settings, pretrained = BiLSTMSettings(**saved.fields["settings"]), None
        if "embeddings" in saved.fields:
            pretrained = WordVectors.from_saved(saved.part("embeddings"))
        with torch.random.fork_rng([]):
            energy = filled("energy", Energy(words, len(tags), pretrained, settings))
            tagger = cls(tags, energy, settings, saved.fields["made"])
            for key in saved.fields["networks"]:
                tagger._networks[key] = filled(key, tagger._new_network(key.partition("/")[2]))
        decoder = tagger._decoder = Decoder(**saved.fields["decoder"])
        needs_network = DECODERS[decoder.name].network
        require(not needs_network or decoder.network in tagger._networks, "a network is missing")
        return tagger


def require_architecture(name: str) -> None:
    require_setting(name in ARCHITECTURES, "architecture", name, "cnn, bilstm or seq2seq")
