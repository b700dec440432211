"""A run at a URI. `file://` goes the same way as any other scheme; test_s3.py has a real S3 server."""

import json
import os
import shutil
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from ensemble_search.model.folder import verify
from ensemble_search.run.records import RunRecord
from ensemble_search.run.remote import open_for_search
from ensemble_search.storage.lease import Lease, LeaseLostError
from ensemble_search.storage.store import Store, StoreError
from ensemble_search.storage.uri import locate
from testbed.servers import wait_for
from tests import toy
from tests.cli_tests.test_cli import call
from tests.search_tests import runs

RECORD = RunRecord(settings={}, fingerprint="", libraries={})
WRITES = ("write", "upload", "copy", "delete", "delete_folder")


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    """The folder of the local copies. The working folder gets the toy task."""
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr("ensemble_search.run.remote.RETRY_SECONDS", 0.05)
    monkeypatch.chdir(tmp_path)
    toy.write_csv("train.csv", toy.rows())
    toy.write_csv("three.csv", toy.rows(sorted(toy.PHRASES)[:3]))
    return tmp_path / "cache" / "runs"


@pytest.fixture
def stored(tmp_path):
    return tmp_path / "the store" / "run"


@pytest.fixture
def uri(stored):
    return stored.as_uri()


def searched(uri, data="train.csv"):
    return search(data, out=uri, members="tfidf", trials=0).manifest.id


def id_at(uri):
    return Classifier.load(uri).manifest.id


def ship(uri, intents):
    with open_for_search(locate(uri)) as run:
        run.begin(RECORD)
        return verify(toy.build_model(run.model, intents, previous=run.folder / "previous")).id


def intercept(monkeypatch, names, around):
    """Have `around` called in place of these methods of every store, with the call to make and its file's name."""
    for name in names:
        real = getattr(Store, name)

        def method(store, *arguments, real=real, name=name):
            return around(lambda: real(store, *arguments), arguments[name in ("upload", "copy")])

        monkeypatch.setattr(Store, name, method)


def test_a_search_is_mirrored_resumed_and_read_by_every_command(uri, stored, copies, capsys):
    command = ("run", "train.csv", "--out", uri, "--members", "tfidf", "--trials", "0")
    code, out, err = call(capsys, *command)
    assert code == 0, err
    assert f"serve {uri}" in out and f"Model:  {uri}/model" in out and f"compare {uri}/previous" in out
    assert list(copies.iterdir()) == []
    first = runs.model_id(stored)
    assert first == searched("local") == id_at(uri) == id_at(f"{uri}/model/")
    assert {path.name for path in stored.iterdir()} - {".lease"} == set(os.listdir("local"))  # noqa: PTH208

    assert "Skipping" in call(capsys, *command)[2]
    assert runs.trained_now(stored) == []
    assert not list(stored.glob("suspects-edited*")) and not (stored / "previous").exists()

    assert searched(uri, "three.csv") == id_at(uri) != first == id_at(f"{uri}/previous")
    said = capsys.readouterr().err
    assert f"kept as {uri}/previous" in said
    assert str(copies) not in said + out + (stored / "report.html").read_text()

    Path("logs.txt").write_text("hello there\n")
    for arguments in [
        ("predict", uri, "logs.txt"),
        ("evaluate", uri, "three.csv"),
        ("compare", f"{uri}/previous", f"{uri}/model", "three.csv"),
        ("review", uri, "logs.txt", "--out", "review.csv"),
        ("calibrate", f"{uri}/previous", "train.csv", "--out", "calibrated"),
        ("select", uri, "--out", "selected"),
    ]:
        code, out, err = call(capsys, *arguments)
        assert code == 0 and out, err
    assert verify(Path("selected")).id == id_at(uri)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("select URI", "needs a local one"),
        ("select URI --out selected", "is not a run"),
        ("calibrate URI train.csv --out URI", "Give a local path"),
        ("predict URI --out URI/rows.csv", "Give a local path"),
        ("predict URI", "is not a model"),
        ("run train.csv --out s3:/bucket/run", "two slashes"),
        ("run train.csv --out s3://", "names no folder"),
        ("run train.csv --out nonsense://me:hunter/2@host/run?sig=hunter2", "nonsense://host/run could not be opened"),
    ],
)
def test_a_uri_that_cannot_be_used_is_refused(uri, capsys, arguments, message):
    before = set(Path().iterdir())
    code, _, err = call(capsys, *arguments.replace("URI", uri).split())
    assert code == 2 and message in err and "hunter" not in err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("s3://KEY:12/a+b@c@bucket/run/", "s3://bucket/run/model"),
        ("s3://KEY@bucket/me@work?region=eu-west-1", "s3://bucket/me@work/model?region=eu-west-1"),
        ("s3://bucket/run?endpoint_override=me:pw@host&scheme=http", "s3://bucket/run/model?scheme=http"),
        ("abfs://container@account.example/run?sv=1&sig=abc", "abfs://container@account.example/run/model"),
        ("abfs://:password@account.example/container/run", "abfs://account.example/container/run/model"),
        ("hdfs://host:8020/me@work", "hdfs://host:8020/me@work/model"),
    ],
)
def test_a_uri_is_shown_without_its_secrets(given, shown):
    assert str(locate(given) / "model") == shown


@pytest.mark.parametrize("name", ["model/notes.txt", "run.json", "jobs/1.txt"])
def test_someone_elses_files_are_refused_and_left_alone(uri, stored, name):
    (stored / name).parent.mkdir(parents=True)
    (stored / name).write_text("{}")
    with pytest.raises(ValueError, match="is not a run"):
        searched(uri)
    with pytest.raises(ValueError, match="is a file"):
        searched(f"{uri}/{name}")
    assert [path for path in stored.rglob("*") if path.is_file()] == [stored / name]


def test_files_that_a_user_puts_in_a_run_are_never_lost(uri, stored):
    first = ship(uri, toy.INTENTS[:2])
    (stored / "previous").mkdir()
    mine = [stored / "notes.txt", stored / "previous" / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    ship(uri, toy.INTENTS[:3])
    assert id_at(f"{uri}/previous-2") == first

    mine.append(stored / "model" / "notes.txt")
    with pytest.raises(ValueError, match="would be lost"), open_for_search(locate(uri)) as run:
        mine[-1].write_text("mine")
        toy.build_model(run.model, toy.INTENTS[1:])
    with pytest.raises(ValueError, match=f"{uri}/model holds something that is not a model"):
        ship(uri, toy.INTENTS)
    assert [path.read_text() for path in mine] == ["mine"] * 3


@pytest.mark.parametrize("during", [False, True])
def test_edited_suspects_are_kept_and_an_outdated_report_file_goes(uri, stored, during):
    def edit():
        (stored / "suspects.csv").write_text("corrected")

    with open_for_search(locate(uri)) as run:
        run.begin(RECORD)
        run.write_report({"suspects.csv": b"1", "report.json": b"1", "optuna-journal.log": b"1"})
    if not during:
        edit()
    with open_for_search(locate(uri)) as run:
        if during:
            edit()
        run.write_report({"suspects.csv": b"2", "report.json": b"2", "optuna-journal.log": None})
    assert sorted(path.read_text() for path in stored.glob("suspects*")) == ["2", "corrected"]
    assert not (stored / "optuna-journal.log").exists()


def test_a_kill_after_any_write_leaves_a_whole_model_and_a_run_that_resumes(uri, stored, tmp_path, monkeypatch):
    moments, one_at_a_time = [], threading.Lock()

    def write_and_keep_state(write, name):
        with one_at_a_time:
            write()
            moments.append(tmp_path / "moments" / str(len(moments)))
            shutil.copytree(stored, moments[-1], ignore=shutil.ignore_patterns(".lease"))

    ids = []
    with monkeypatch.context() as patched:
        intercept(patched, WRITES, write_and_keep_state)
        for count in 2, 3:
            ids.append(ship(uri, toy.INTENTS[:count]))

    found = []
    for moment in moments:
        try:
            found.append(id_at(moment.as_uri()))
        except UserError as error:
            assert "damaged" not in str(error)
            found.append(None)
        if found[-1] == ids[1]:
            assert id_at(f"{moment.as_uri()}/previous") == ids[0]
    assert set(found) == {None, *ids}
    assert found == sorted(found, key=[None, *ids].index)

    cut_short = [pair for pair in zip(moments, found, strict=True) if list(pair[0].glob("*/.next"))]
    assert len(cut_short) > 10
    for moment, earlier in cut_short[::2]:
        assert ship(moment.as_uri(), toy.INTENTS[1:]) == runs.model_id(moment)
        assert earlier is None or verify(moment / "previous").id == earlier
        assert not list(moment.glob("*/.next"))


def test_a_model_that_is_replaced_while_it_is_read_is_read_again(uri, monkeypatch):
    ship(uri, toy.INTENTS[:2])
    real, shipped, first = Store.download, [], threading.Lock()

    def download(store, name, target):
        if first.acquire(blocking=False):
            shipped.append(ship(uri, toy.INTENTS[:3]))
        real(store, name, target)

    monkeypatch.setattr(Store, "download", download)
    assert [id_at(uri)] == shipped


def test_damage_in_the_store_is_reported_and_mended(uri, stored):
    expected = searched(uri)
    next(stored.glob("model/members/*/*")).write_bytes(b"cut")
    job = next(stored.glob("jobs/*"))
    (job / "stray").write_bytes(b"")
    with pytest.raises(ValueError, match=f"The model {uri} is damaged"):
        id_at(uri)
    searched(uri)
    assert len(runs.trained_now(stored)) == 1
    assert id_at(uri) == expected and not (job / "stray").exists()


def test_a_search_that_is_stopped_uploads_its_trials_and_jobs(uri, stored, copies, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    toy.write_csv("train.csv", runs.noisy_rows(600))
    settings = {"out": uri, "members": "tfidf", "trials": 2}
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("ensemble_search.pipeline.ship", stop)
        search("train.csv", **settings)
    trials = sorted(stored.glob("trials/*/*.json"))
    assert len(trials) >= 2 and list(copies.iterdir()) == []
    with pytest.raises(ValueError, match="holds no model yet"):
        id_at(uri)
    search("train.csv", **settings)
    assert runs.trained_now(stored) == [] and sorted(stored.glob("trials/*/*.json")) == trials


def test_a_stuck_store_does_not_hold_up_the_search(uri, stored, copies, monkeypatch):
    def upload_once_the_search_is_over(upload, name):
        wait_for(lambda: list(copies.glob("*/report.json")), "the search to end", seconds=60)
        upload()

    intercept(monkeypatch, ["upload"], upload_once_the_search_is_over)
    assert searched(uri) == runs.model_id(stored)


def test_a_search_that_ends_just_as_an_upload_begins_does_not_hang(uri, stored, monkeypatch):
    woken = threading.Event()

    class SlowToClear(threading.Event):
        def clear(self):
            woken.set()
            time.sleep(0.2)
            super().clear()

    def write_one_file():
        with open_for_search(locate(uri)) as run:
            run.begin(RECORD)
            woken.wait()

    monkeypatch.setattr("ensemble_search.run.remote.Event", SlowToClear)
    searching = threading.Thread(target=write_one_file, daemon=True)
    searching.start()
    searching.join(20)
    assert not searching.is_alive() and (stored / "run.json").exists()


def test_results_arrive_while_the_search_runs_even_after_failures(uri, stored, monkeypatch, capsys):
    failures = [StoreError("It is down.")] * 3

    def fail_at_first(upload, name):
        if failures:
            raise failures.pop()
        upload()

    intercept(monkeypatch, ["upload"], fail_at_first)
    with open_for_search(locate(uri)) as run:
        run.begin(RECORD)
        run.store_encoder("tiny", lambda folder: (folder.mkdir(parents=True), (folder / "weights").write_text("1")))
        wait_for(lambda: list(stored.glob("encoders/*/done.json")), "the upload", seconds=30)
    said = capsys.readouterr().err
    assert said.count("It is down") == 1 and "caught up" in said


def test_a_search_whose_model_did_not_arrive_fails_and_loses_nothing(uri, stored, copies, monkeypatch, capsys):
    def fail(upload, name):
        raise StoreError("It is down.")

    with monkeypatch.context() as patched:
        patched.setattr("ensemble_search.run.remote.PATIENCE_SECONDS", 0.2)
        intercept(patched, ["upload"], fail)
        code, out, err = call(capsys, "run", "train.csv", "--out", uri, "--members", "tfidf", "--trials", "0")
    (copy,) = copies.iterdir()
    assert code == 2 and f"is kept in {copy}" in err and not out
    assert os.name == "nt" or stat.S_IMODE(copy.stat().st_mode) == 0o700

    assert runs.model_id(copy) == searched(uri) == runs.model_id(stored)
    assert runs.trained_now(stored) == []
    assert len(list(stored.glob("jobs/*/done.json"))) == len(json.loads((stored / "report.json").read_text())["jobs"])
    assert not copy.exists()


@pytest.fixture
def store(uri, monkeypatch):
    """A store whose leases are short."""
    monkeypatch.setattr("ensemble_search.storage.lease.LEASE_SECONDS", 1.5)
    return Store(locate(uri))


def test_a_second_search_is_refused_until_the_first_ends(uri, store):
    with Lease.held(store), pytest.raises(ValueError, match=f"Another search is using {uri}"):
        ship(uri, toy.INTENTS)
    assert ship(uri, toy.INTENTS) == id_at(uri)


def test_a_folder_has_one_writer_whether_it_is_named_by_its_path_or_its_uri(uri, stored):
    for first, second in (uri, stored), (stored, uri):
        with open_for_search(locate(first)), pytest.raises(ValueError, match="Another search is using"):
            ship(second, toy.INTENTS)


def test_of_searches_that_start_at_once_one_at_a_time_holds_the_lease(store):
    start, holders, counts = threading.Barrier(6), [], []

    def compete(number):
        start.wait()
        with suppress(UserError), Lease.held(store):
            holders.append(number)
            time.sleep(0.6)
            counts.append(len(holders))
            holders.remove(number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(compete, range(6)))
    assert set(counts) == {1}


def test_a_search_that_is_cut_off_loses_its_lease_and_writes_no_more(uri, store, monkeypatch, capsys):
    def unreachable(*arguments):
        raise StoreError("It is down.")

    with Lease.held(store) as lease:
        with monkeypatch.context() as patched:
            patched.setattr(store, "write", unreachable)
            ship(uri, toy.INTENTS)
        assert "Waiting up to" in capsys.readouterr().err
        with pytest.raises(LeaseLostError):
            lease.require()
