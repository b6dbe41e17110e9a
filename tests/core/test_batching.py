import os
from queue import Queue

import pytest

from parsegym.core.batching import ready_batches


def test_a_file_gives_full_batches(tmp_path):
    (tmp_path / "file").touch()
    assert [*ready_batches(range(5), 2, tmp_path / "file")] == [[0, 1], [2, 3], [4]]
    huge = ready_batches(range(5), 3, tmp_path / "file", lambda item: item == 0)
    assert [*huge] == [[0], [1, 2, 3], [4]]


def test_a_stream_gives_what_is_ready_and_then_its_error():
    sent = Queue()
    batches = ready_batches((6 // item for item in iter(sent.get, None)), 2, os.devnull)
    assert next(batches) == []
    sent.put(1)
    assert [next(batches), next(batches)] == [[6], []]
    for item in (2, 3, 6, 0):
        sent.put(item)
    found = []
    with pytest.raises(ZeroDivisionError):
        for batch in batches:
            assert len(batch) <= 2
            found += batch
    assert found == [3, 2, 1]
