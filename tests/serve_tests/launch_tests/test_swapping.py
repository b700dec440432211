"""Following a served path, one look at a time, with no Ray."""

import errno
import shutil
from types import SimpleNamespace

import pytest

from ensemble_search import Classifier, search
from ensemble_search.model.folder import verify
from ensemble_search.run.releases import read_history, roll_back
from ensemble_search.storage.store import Store, StoreError
from ensemble_search.storage.uri import locate
from ensemble_search.traffic.promotion import promote
from serve_app.launch import swapping
from testbed.servers import load, put_in_place, rewritten, serving, statuses
from tests import toy
from tests.serve_tests.links import mount, point


class NoMoreStepsError(Exception):
    pass


@pytest.fixture
def new(tiny_model, tmp_path):
    return rewritten(tiny_model, tmp_path / "new", broken=False)


@pytest.fixture
def follow(monkeypatch):
    """Serve a path through `steps`, with three looks after each. Gives the ids of the models that were swapped in."""

    def run(model, *steps):
        def moments():
            for step in steps:
                step()
                yield from range(3)
            raise NoMoreStepsError

        clock, swapped = moments(), []
        served = Classifier.load(model).manifest.id
        monkeypatch.setattr(swapping, "time", SimpleNamespace(sleep=lambda _: next(clock)))
        with pytest.raises(NoMoreStepsError):
            swapping.follow(model, swapping.snapshot(model), served, lambda to: swapped.append(verify(to).id))
        return swapped

    return run


@pytest.mark.parametrize(("target", "cause"), [("missing", "does not exist"), (".", "is not a model")])
def test_a_link_to_no_model_warns_once_and_can_be_mended(follow, tiny_model, new, tmp_path, capsys, target, cause):
    live = point(tmp_path / "live", tiny_model)
    assert follow(live, lambda: point(live, tmp_path / target), lambda: point(live, new)) == [verify(new).id]
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Warning")]
    assert f"keeping model {verify(tiny_model).id[:12]}" in warning
    assert cause in warning


def test_a_kubernetes_volume_is_followed(follow, tiny_model, new, tmp_path, capsys):
    volume = mount(tiny_model, tmp_path / "volume")
    assert follow(volume, lambda: mount(tiny_model, volume), lambda: mount(new, volume)) == [verify(new).id]
    assert "Warning" not in capsys.readouterr().err


def test_a_stray_link_to_nothing_hides_no_new_model(follow, tiny_model, new, tmp_path):
    live = point(tmp_path / "live", tiny_model)
    point(new / "notes", tmp_path / "missing")
    assert follow(live, lambda: point(live, new)) == [verify(new).id]


def test_a_copy_that_ends_inside_a_linked_folder_is_seen(follow, tiny_model, new, tmp_path, capsys):
    live, members = point(tmp_path / "live", tiny_model), (new / "members").rename(tmp_path / "members")
    point(new / "members", members)
    late = next(members.rglob("*.safetensors"))
    aside = late.rename(tmp_path / "aside")
    assert follow(live, lambda: point(live, new), lambda: shutil.copy(aside, late)) == [verify(new).id]
    assert "is missing" in capsys.readouterr().err


def test_a_uri_is_followed_and_a_failed_download_is_tried_again(follow, tiny_model, new, tmp_path, capsys, monkeypatch):
    def unreachable(*arguments):
        raise StoreError("It is down.")

    live, download = shutil.copytree(tiny_model, tmp_path / "live"), Store.download
    swapped = follow(
        locate(live.as_uri()),
        lambda: monkeypatch.setattr(Store, "download", unreachable),
        lambda: put_in_place(new, live),
        lambda: monkeypatch.setattr(Store, "download", download),
    )
    assert swapped == [verify(new).id]
    assert capsys.readouterr().err.count("It is down") == 1


@pytest.fixture
def retrain(tmp_path, in_process):
    """Searches the run in `tmp_path` with more rows each time, and gives the model's id."""
    endings = toy.ENDINGS[:3]

    def run():
        endings.append(toy.ENDINGS[len(endings)])
        data = toy.write_csv(tmp_path / "train.csv", toy.rows(endings=endings))
        return search(data, out=tmp_path / "run", members=["tfidf"]).manifest.id

    return run


@pytest.mark.parametrize("as_uri", [False, True])
def test_a_run_is_followed_by_its_releases(follow, retrain, tmp_path, as_uri):
    run, first = tmp_path / "run", retrain()
    swapping.begin(run)
    served = locate(run.as_uri()) if as_uri else run
    swapped = follow(served, retrain, retrain, lambda: promote(run), lambda: roll_back(run))
    assert swapped == [verify(run / "model").id, first]
    swapping.begin(run)
    assert read_history(run).live.id == first


def test_a_model_folder_and_a_read_only_run_follow_each_search(follow, retrain, tmp_path, monkeypatch):
    def read_only(run):
        raise OSError(errno.EROFS, "Read-only file system")

    run = tmp_path / "run"
    retrain()
    swapping.begin(run / "model")
    swapping.begin(locate(run.as_uri()))
    monkeypatch.setattr("ensemble_search.traffic.promotion.locked", read_only)
    swapping.begin(run)
    assert not (run / "releases").exists()
    assert follow(run, retrain) == [verify(run / "model").id]


def test_no_request_fails_while_a_server_follows_promote_and_rollback(retrain, tmp_path):
    run, first = tmp_path / "run", retrain()
    with (
        serving(run, "standalone") as server,
        load(server, [{"text": "play jazz"}], clients=2, per_second=50) as replies,
    ):
        second = retrain()
        assert promote(run).live == first
        server.wait_for_output(f"Now serving model {second[:12]}")
        roll_back(run)
        server.wait_for_output(f"Now serving model {first[:12]}")
    assert set(statuses(replies)) == {200}
