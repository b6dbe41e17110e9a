"""A CRF over features that its user works out, written as CRFsuite takes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.kernels import kernel, vector_kernel
from ...core.key_table import find_rows, key_table
from ...core.saving import Saved, StrPath
from ..data import Examples, Index, Progress, Text, load_tagged
from ..tagger import saved_strings
from .features import mix
from .histories import Histories
from .model import CRF, fit, saved_weights
from .steps import Encoded
from .training import CRFSettings, CRFTrainer

Features = Mapping[str, Any] | Sequence[str]
Described = Iterable[Iterable[tuple[Features, str]]]

_LARGEST = 1e15  # whose square still fits a float32
_TOKENS_AT_ONCE = 500  # so that their features' strings stay in the cache
_SEED = np.uint64(0xCBF29CE484222325)
_LISTS = (list, tuple, set, frozenset)


class FeatureCRFTagger(CRF):
    """A CRF whose tokens are not words but their features: a dictionary, or a list of names.

    `{"suffix": "ing"}` is the feature "suffix:ing". A number or a boolean is its key's value. A
    nested dictionary, list or set has its key put before each of its own features.
    """

    def __init__(
        self,
        tags: Sequence[str],
        names: Index,
        weights: np.ndarray,
        histories: Histories,
        strings: np.ndarray,
        made: dict[str, Any],
    ) -> None:
        super().__init__(tags, names, histories, strings, made)
        self._weights, self._table = weights, key_table(_keys(names.items))

    @classmethod
    def train(
        cls,
        corpus: Described,
        *,
        dev: Described | None = None,
        checkpoint: StrPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "FeatureCRFTagger":
        """Train on sentences of (features, tag), with the keywords of `CRFTagger.train`."""
        if "features" in settings:
            raise InputError("features is for a CRFTagger; here each token brings its own.")
        if foreign := settings.keys() & {"c1", "c2", "algorithm", "max_iterations"}:
            raise InputError(
                f"{min(foreign)} is CRFsuite's. This CRF is regularized by dropout= (0.3 unless "
                "given), and trains by AdaGrad for epochs= (10)."
            )
        chosen, examples = CRFSettings(**settings), Examples.of(corpus, only_words=False)
        histories = chosen.first_histories(len(examples.tags))
        tuning = None if dev is None else load_tagged(dev, only_words=False)
        listed, values, first = _flatten(examples.text.words)
        if not listed:
            raise InputError("No token has any feature.")
        keys = _keys(listed)
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        names = Index(map(listed.__getitem__, firsts.tolist()), escapes={})
        rows = find_rows(key_table(keys[firsts]), keys)
        data = Encoded(rows, values, first, examples.gold, examples.text.offsets)
        del listed, keys
        trainer = CRFTrainer(data, len(names), histories, chosen)
        made = examples.origin | chosen.record() | {"features": "own"}

        def build(weights: np.ndarray, strings: np.ndarray) -> "FeatureCRFTagger":
            tagger = cls(examples.tags, names, weights, trainer.histories, strings.copy(), made)
            return tagger.with_scheme(examples.scheme)

        def identity() -> list[Any]:
            pairs = [pair for sentence in tuning or () for pair in sentence]
            return [*data, *_flatten([token for token, _ in pairs]), [tag for _, tag in pairs]]

        return fit(trainer, build, tuning, checkpoint, identity, progress)

    def _emissions(self, text: Text) -> np.ndarray:
        listed, values, first = _flatten(text.words)
        emissions = np.zeros((len(text.words), len(self.tags)), np.float32)
        _add_rows(find_rows(self._table, _keys(listed)), values, first, self._weights, emissions)
        return emissions

    def _batch_tokens(self) -> int:
        return min(super()._batch_tokens(), _TOKENS_AT_ONCE)

    def _to_saved(self) -> Saved:
        return self._saved_with("feature-crf-tagger", self._weights)

    @classmethod
    def _from_saved(cls, saved: Saved) -> "FeatureCRFTagger":
        tags, names = saved_strings(saved, "tags"), saved_strings(saved, "words")
        weights = saved_weights(saved, len(names), len(tags))
        tagger = cls(tags, Index(names, escapes={}), *weights, saved.fields["made"])
        return tagger.with_beam(saved.fields["beam"])


def _keys(names: list[str]) -> np.ndarray:
    """64-bit hashes, which are looked up several times as fast as strings in a dictionary."""
    try:
        joined = "\0".join(names)
    except TypeError:
        _require_names(names)
        raise
    if joined.count("\0") >= len(names):
        joined = "\0".join(name.replace("\0", "\udc00") for name in names)
    keys = np.empty(len(names), np.uint64)
    _hash_between_zeros(np.frombuffer(joined.encode("utf-8", "surrogatepass"), np.uint8), keys)
    return keys


@kernel
def _hash_between_zeros(letters: np.ndarray, keys: np.ndarray) -> None:
    at = 0
    for i in range(len(keys)):
        key = _SEED
        while at < len(letters) and letters[at]:
            key, at = mix(key, letters[at]), at + 1
        keys[i], at = key, at + 1


@vector_kernel
def _add_rows(
    rows: np.ndarray, values: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for t in range(len(out)):
        total = out[t]
        for k in range(first[t], first[t + 1]):
            if rows[k] >= 0:
                addend, value = weights[rows[k]], values[k]
                for tag in range(len(total)):
                    total[tag] += value * addend[tag]


def _require_names(names: Iterable[object]) -> None:
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"A feature's name is a string, unlike {name!r}.")


def _flatten(tokens: Sequence[Any]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """All the tokens' feature names, their float32 values, and where each token's begin."""
    names: list[str] = []
    first, places, numbers = [0], [], []
    for token in tokens:
        if isinstance(token, list):
            names += token
        elif isinstance(token, _LISTS):
            names += _in_order(token)
        elif isinstance(token, dict | Mapping):
            for key, value in token.items():
                if type(value) is str:
                    names.append(f"{key}:{value}")
                elif value is True:
                    names.append(str(key))
                elif value is not False:
                    for name, number in _valued(str(key), value):
                        places.append(len(names))
                        numbers.append(number)
                        names.append(name)
        else:
            raise InputError(
                f"This tagger takes each word's features, as a dictionary or a list of names, "
                f"and not {token!r:.40}."
            )
        first.append(len(names))
    values = np.ones(len(names), np.float32)
    values[places] = numbers
    return names, values, np.array(first, np.int64)


def _valued(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, float | int | np.bool_ | Real):
        if not abs(number := float(value)) <= _LARGEST:
            raise InputError(f"The feature {name!r} is {value}, but must be within ±{_LARGEST:g}.")
        if number:
            yield name, number
    elif isinstance(value, str):
        yield f"{name}:{value}", 1.0
    elif isinstance(value, Mapping):
        yield from chain.from_iterable(_valued(f"{name}:{k}", v) for k, v in value.items())
    elif isinstance(value, _LISTS):
        yield from ((f"{name}:{item}", 1.0) for item in _in_order(value))
    else:
        raise InputError(
            f"The feature {name!r} is {value!r:.40}, but must be a string, a number, a boolean, "
            "a dictionary or a list of strings."
        )


def _in_order(names: Iterable[str]) -> Iterable[str]:
    """A set's order differs between processes, and would change what dropout hides."""
    _require_names(names)
    return sorted(names) if isinstance(names, set | frozenset) else names
