"""Public data sets, from a local server that stands in for their host."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from ensemble_search.data import public
from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import load_splits
from ensemble_search.errors import UserError
from tests.data_tests.files import pairs


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.fault == "missing":
            self.send_error(404)
            return
        body = self.server.files[unquote(self.path)].read_bytes() if self.server.files else b"not the data"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.server.fault == "cut off" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.fault = {}, [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(public, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


@pytest.fixture
def mirror(server, shared_data):
    for name, source in public.SETS.items():
        server.files |= {f"/{source.folder}/{file}": shared_data / "raw" / name / file for file in source.hashes}
    return server


def load(data):
    return load_splits(str(data), None, None, ReadOptions())


@pytest.mark.parametrize("name", ["atis", "snips", "smp2017", "banking77", "clinc150", "hwu64"])
def test_a_set_equals_its_reference_copy(mirror, shared_data, name):
    splits, reference = load(name), load(shared_data / name)
    for split in ("train", "validation", "test"):
        ours, theirs = getattr(splits, split), getattr(reference, split)
        assert (ours and pairs(ours)) == (theirs and pairs(theirs))
    assert splits.name == name
    assert "Licence: " in splits.credit
    sources = (shared_data / "SOURCES.md").read_text(encoding="utf-8")
    assert mirror.requests and all(f".com{path} |" in sources for path in mirror.requests)


def test_the_cache_is_used_and_a_damaged_copy_is_replaced(mirror, tmp_path):
    load("atis")
    load("ATIS")
    assert len(mirror.requests) == 2
    (tmp_path / "cache/data/atis/atis.test.w-intent.iob").write_text("damaged")
    assert len(load("atis").test) == 893
    assert len(mirror.requests) == 3


@pytest.mark.parametrize(("fault", "reason"), [("cut off", "IncompleteRead"), ("missing", "404"), (None, "SHA-256")])
def test_a_failed_download_is_explained_and_leaves_nothing(server, tmp_path, fault, reason):
    server.fault = fault
    with pytest.raises(UserError, match=f"Could not download the public data set atis.*{reason}.*save it as"):
        load("atis")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_cut_off_download_succeeds_the_next_time(mirror):
    mirror.fault = "cut off"
    with pytest.raises(UserError, match="Try again"):
        load("atis")
    mirror.fault = None
    assert len(load("atis").train) == 4978
