"""The named data sets: where each comes from, what its files are called, and its size."""

from collections.abc import Mapping
from typing import NamedTuple

from .columns import Columns


class Split(NamedTuple):
    file: str  # its name in the data set's folder
    remote: str  # its path at the source; {} stands for each document in documents.tsv
    sentences: int
    tokens: int


class DataSet(NamedTuple):
    repository: str
    commit: str
    splits: Mapping[str, Split]
    columns: Columns | None = None  # None for a treebank


Size = tuple[int, int]


def _splits(file: str, remote: str, **sizes: Size) -> dict[str, Split]:
    return {
        split: Split(file.replace("SPLIT", split), remote.replace("SPLIT", split), *size)
        for split, size in sizes.items()
    }


def _same_name(file: str, **sizes: Size) -> dict[str, Split]:
    return _splits(file, file, **sizes)


def _ud(treebank: str, commit: str, prefix: str, **sizes: Size) -> DataSet:
    splits = _splits("SPLIT.conllu.gz", f"{prefix}-ud-SPLIT.conllu", **sizes)
    return DataSet(f"UniversalDependencies/UD_{treebank}", commit, splits, Columns())


DATA_SETS: dict[str, DataSet] = {
    "craft": DataSet(
        "UCDenver-ccp/CRAFT",
        "2abe82b8bb8089448b84937d5f61d8c218011322",
        _splits(
            "SPLIT.ptb.gz",
            "structural-annotation/treebank/penn/{}.tree",
            train=(18_951, 493_380), dev=(2_780, 67_652), test=(9_099, 232_619),
        ),
    ),
    "masc": DataSet(
        "oanc/masc",
        "d0363fe147fab21147c1ab40aa7e20aa3fd14aaa",
        _splits(
            "SPLIT.ptb.gz",
            "masc/annotations/Penn_Treebank/{}.mrg",
            train=(27_633, 450_154), dev=(3_427, 56_217), test=(2_501, 35_767),
        ),
    ),
    "gum": DataSet(
        "amir-zeldes/gum",
        "72ce5ac14978a324c2fd18d49484e65292cbe316",
        _splits(
            "SPLIT.ptb.gz",
            "const/{}.ptb",
            train=(10_224, 177_410), dev=(1_575, 28_119), test=(1_464, 28_397),
        ),
    ),
    "ud/en": _ud(
        "English-EWT", "4c89b5833a70aa5ed3a00bad2f23f57992cc7df8", "en_ewt",
        train=(12_544, 204_577), dev=(2_001, 25_147), test=(2_077, 25_094),
    ),
    "ud/eu": _ud(
        "Basque-BDT", "9335be7c750ba8885dc22be5cdfc19c842d1b509", "eu",
        train=(5_396, 72_974), dev=(1_798, 24_095), test=(1_799, 24_374),
    ),
    "ud/bg": _ud(
        "Bulgarian-BTB", "94f25f02d9de56ce4e7add4dd4d598b83dcf960d", "bg_btb",
        train=(8_907, 124_336), dev=(1_115, 16_089), test=(1_116, 15_724),
    ),
    "ud/hi": _ud(
        "Hindi-HDTB", "cc4ed5af64544da58625f364cb9413f72679be29", "hi",
        dev=(1_659, 35_217), test=(1_684, 35_430),
    ),
    "ud/no": _ud(
        "Norwegian-Bokmaal", "385813f414aaaf570a7c7b87f8da2ce46041740a", "no",
        dev=(2_410, 36_467), test=(1_939, 30_034),
    ),
    "ud/sl": _ud(
        "Slovenian-SSJ", "1ba47d98765b6aa95bda8f68869c831d5d82818e", "sl",
        dev=(735, 14_021), test=(790, 14_063),
    ),
    "twitter-pos": DataSet(
        "brendano/ark-tweet-nlp",
        "72755ccd1b29ba8e1dbbb49efe57ba9723c0013b",
        _splits(
            "oct27.SPLIT",
            "data/twpos-data-v0.3/oct27.splits/oct27.SPLIT",
            train=(1_000, 14_619), dev=(327, 4_823), test=(500, 7_152),
        )
        | _splits("SPLIT.conll", "data/twpos-data-v0.3/SPLIT.conll", daily547=(547, 7_707)),
        Columns(),
    ),
    "ner/wnut17": DataSet(
        "leondz/emerging_entities_17",
        "e52a2d2a71ac1a051ca2d532eef28653c5c02603",
        _same_name("wnut17train.conll", train=(3_394, 62_730))
        | _same_name("emerging.dev.conll", dev=(1_009, 15_733))
        | _same_name("emerging.test.annotated", test=(1_287, 23_394)),
        Columns(),
    ),
    "ner/uner-en-ewt": DataSet(
        "UniversalNER/UNER_English-EWT",
        "8ed072de2fd24022cc62458997fe96a8fe191ea4",
        _same_name("en_ewt-ud-SPLIT.iob2", dev=(2_001, 25_149), test=(2_077, 25_097)),
        Columns(tag=3, word=2, comments=True),
    ),
    "ccg": DataSet(
        "RikVN/DRS_parsing",
        "190838f9adea2af616eb76156d2e66c8565a6c6e",
        _splits(
            "SPLIT.conll.gz",
            "parsing/layer_data/4.0.0/en/gold/SPLIT.conll",
            train=(7_745, 50_408), dev=(1_174, 7_368), test=(1_053, 6_821), eval=(841, 5_710),
        ),
        Columns(tag=5, comments=True),
    ),
}  # fmt: skip
