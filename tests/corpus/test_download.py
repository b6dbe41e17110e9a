"""Downloads, from a server on the loopback address."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from parsegym import InputError
from parsegym.corpus import read_tagged, read_text
from parsegym.corpus.catalog import DATA_SETS, DataSet, Split
from parsegym.corpus.columns import Columns
from parsegym.corpus.download import remote_paths

DOCUMENTS = remote_paths("craft", "dev")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(body) + self.server.missing_bytes)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.missing_bytes = [], 0
    server.files = {f"/o/r/abc/{path}": b"( (NN w%d) )" % i for i, path in enumerate(DOCUMENTS)}
    server.files["/o/r/abc/rows"] = b"a\tX\tY\n\nb\tZ\tY\n"
    trees = DATA_SETS["craft"].splits["dev"]._replace(sentences=7, tokens=7)
    rows = Split("dev.conll", "rows", 2, 2)
    monkeypatch.setitem(DATA_SETS, "craft", DataSet("o/r", "abc", {"dev": trees}))
    monkeypatch.setitem(DATA_SETS, "ccg", DataSet("o/r", "abc", {"dev": rows}, Columns(tag=2)))
    monkeypatch.delenv("PARSEGYM_DATA", raising=False)
    monkeypatch.setenv("PARSEGYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PARSEGYM_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_documents_are_fetched_once_and_joined_in_order(server):
    for _ in range(2):
        assert list(read_text("craft:dev")) == [[f"w{i}"] for i in range(7)]
    assert len(server.requests) == 7


def test_the_cache_can_serve_as_a_data_folder(server, monkeypatch, tmp_path):
    want = [[("a", "X")], [("b", "Z")]]
    assert list(read_tagged("ccg:dev")) == want
    monkeypatch.setenv("PARSEGYM_DATA", str(tmp_path / "cache"))
    assert list(read_tagged("ccg:dev")) == want


@pytest.mark.parametrize(
    ("body", "missing_bytes", "problem"),
    [
        (None, 0, "could not be downloaded: 404"),
        (b"(NN a)", 50, "could not be downloaded"),
        (b"", 0, "arrived damaged: it has 6 sentences and 6 tokens, not 7 and 7"),
        (b"(NP (NN a) (NN b))", 0, "arrived damaged: it has 7 sentences and 8 tokens"),
        (b"<html>Sign in</html>", 0, "arrived damaged"),
        (b"(NN \xff)", 0, "arrived damaged"),
    ],
)
def test_a_bad_download_is_explained_and_not_kept(server, tmp_path, body, missing_bytes, problem):
    good = dict(server.files)
    server.files[f"/o/r/abc/{DOCUMENTS[3]}"], server.missing_bytes = body, missing_bytes
    with pytest.raises(InputError, match=f"(?s)craft:dev {problem}.*set PARSEGYM_DATA"):
        next(read_text("craft:dev"))
    assert not (tmp_path / "cache").exists()
    server.files, server.missing_bytes = good, 0
    assert len(list(read_text("craft:dev"))) == 7


def test_a_server_that_is_down_is_explained(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="ccg:dev could not be downloaded"):
        next(read_text("ccg:dev"))


def test_an_unwritable_cache_is_explained(server, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder is needed")
    with pytest.raises(InputError, match="set PARSEGYM_CACHE"):
        next(read_text("ccg:dev"))


def test_every_treebank_lists_its_documents():
    want = {"craft": [60, 7, 30], "masc": [280, 35, 34], "gum": [177, 30, 30]}
    for name, sizes in want.items():
        assert [len(remote_paths(name, split)) for split in ("train", "dev", "test")] == sizes
