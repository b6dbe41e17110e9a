"""Fetching a named data set once from its pinned source, checking its counts and caching it."""

import csv
import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pooch

from ..core import InputError
from .catalog import DATA_SETS, DataSet
from .columns import parse_tagged
from .lines import decode_lines, read_lines, writing
from .penn import parse_trees
from .walking import tagged_words

SOURCE = "https://raw.githubusercontent.com"
DOCUMENTS = Path(__file__).with_name("documents.tsv")
_CONNECTIONS = 4
_TIMEOUT_SECONDS = 30


def cached_or_downloaded(name: str, split: str) -> Path:
    """The split's file in the cache, which holds only downloads that passed their check."""
    data_set = DATA_SETS[name]
    entry = data_set.splits[split]
    cache = Path(os.environ.get("PARSEGYM_CACHE") or pooch.os_cache("parsegym")).expanduser()
    target = cache / name / entry.file
    if target.is_file():
        return target

    source = (os.environ.get("PARSEGYM_MIRROR") or SOURCE).rstrip("/")
    base = f"{source}/{data_set.repository}/{data_set.commit}"
    urls = [f"{base}/{quote(path)}" for path in remote_paths(name, split)]
    pooch.get_logger().info(f"Downloading {name}:{split} to {target}")
    try:
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            content = b"\n".join(pool.map(_fetch, urls))
        found = _count(content, data_set)
        if found != (entry.sentences, entry.tokens):
            raise InputError(
                f"it has {found[0]:,} sentences and {found[1]:,} tokens, "
                f"not {entry.sentences:,} and {entry.tokens:,}"
            )
    except InputError as error:
        raise _failure(name, split, f"arrived damaged: {error.cause}") from error
    except (OSError, ValueError) as error:
        raise _failure(name, split, f"could not be downloaded: {error}") from error
    try:
        with writing(target) as stream:
            stream.write(content)
    except OSError as error:
        remedy = "set PARSEGYM_CACHE to a folder that can be written"
        cause = f"cannot cache {name}:{split} here ({error.strerror}); {remedy}"
        raise InputError(cause, target) from error
    return target


def remote_paths(name: str, split: str) -> list[str]:
    """The files that make up a split, in order, as paths in the source's repository."""
    pattern = DATA_SETS[name].splits[split].remote
    if "{}" not in pattern:
        return [pattern]
    rows = csv.reader((text for _, text in read_lines(DOCUMENTS, "UTF-8")), delimiter="\t")
    return [pattern.format(document) for *key, document in rows if key == [name, split]]


def _fetch(url: str) -> bytes:
    buffer = io.BytesIO()
    pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(url, buffer, None)
    return buffer.getvalue()


def _count(content: bytes, data_set: DataSet) -> tuple[int, int]:
    lines = decode_lines(io.BytesIO(content), "download")
    if data_set.columns is None:
        lengths = [len(tagged_words(tree)) for _, tree in parse_trees(lines)]
    else:
        lengths = [len(each) for each in parse_tagged(lines, "download", data_set.columns)]
    return len(lengths), sum(lengths)


def _failure(name: str, split: str, problem: str) -> InputError:
    data_set = DATA_SETS[name]
    entry = data_set.splits[split]
    return InputError(
        f"the data set {name}:{split} {problem}\n"
        f"Try again, or fetch {entry.remote.format('*')} from the GitHub repository "
        f"{data_set.repository} (commit {data_set.commit[:12]}) and pass its path, "
        f"or set PARSEGYM_DATA to a folder that holds {name}/{entry.file}."
    )
