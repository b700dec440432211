"""`--mlflow`, with MLflow's own library. It is imported only once the product has turned its telemetry off."""

import os
import socket
import sys

import pytest

from ensemble_search import search
from ensemble_search.api import search_with_report
from ensemble_search.errors import UserError
from ensemble_search.planning.settings import Settings
from ensemble_search.report.search.steps import Commands
from ensemble_search.report.tracking import Tracking
from ensemble_search.storage.uri import locate
from tests import toy
from tests.search_tests.runs import noisy_rows

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    return {"data": toy.write_csv(tmp_path / "t.csv", noisy_rows(200)), "out": tmp_path / "run", "members": "tfidf"}


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def logged(uri, experiment="ensemble-search"):
    client = sys.modules["mlflow"].MlflowClient(uri, uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return sorted(runs, key=lambda run: run.info.run_name)


@pytest.mark.parametrize("uri", ["mlruns", pytest.param("sqlite:///mlflow.db", marks=pytest.mark.slow)])
def test_trials_and_the_result_are_logged_once(flags, uri):
    for _ in range(2):
        report = search_with_report(Settings(**flags, trials=2, mlflow=uri)).report
    result, *trials = logged(uri)
    assert (result.data.metrics["accuracy"], result.data.tags["model"]) == (report.headline.accuracy, report.winner.id)
    assert [(run.data.metrics["tuning_log_loss"], float(run.data.params["c"])) for run in trials] == [
        (each.score, each.settings["c"]) for each in report.tuning[0].trials
    ]
    assert {(run.info.status, run.data.tags["mlflow.parentRunId"]) for run in trials} == {
        ("FINISHED", result.info.run_id)
    }


@pytest.fixture
def store(flags, tmp_path):
    """MLflow keeps a store open by its URI, so two tests cannot use one relative path."""
    return str(tmp_path / "shared")


@pytest.fixture
def team_experiment(store, monkeypatch):
    """The id of an experiment called "team"."""
    with monkeypatch.context() as patched:
        patched.setenv("MLFLOW_EXPERIMENT_NAME", "team")
        Tracking(store)
    return sys.modules["mlflow"].MlflowClient(store, store).get_experiment_by_name("team").experiment_id


def test_the_experiment_can_be_given_by_its_id(flags, store, team_experiment, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", team_experiment)
    search(**flags, mlflow=store)
    assert len(logged(store, "team")) == 1


def test_an_id_that_is_unknown_or_not_that_of_the_name_is_refused(store, team_experiment, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "404")
    with pytest.raises(UserError, match="MLFLOW_EXPERIMENT_ID, which is '404'"):
        Tracking(store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", team_experiment)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    Tracking(store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")
    with pytest.raises(UserError, match="Unset one of them"):
        Tracking(store)


def test_a_later_failure_loses_no_model_and_the_next_search_completes_the_log(flags, monkeypatch, capsys):
    Tracking("store")
    seen = []

    def fail(*arguments, **keywords):
        seen.append(os.environ["MLFLOW_DISABLE_TELEMETRY"])
        raise ConnectionError("gone")

    with monkeypatch.context() as patched:
        patched.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
        patched.setattr("mlflow.MlflowClient.set_terminated", fail)
        assert search(**flags, mlflow="store").predict(["will it rain"])[0]["intent"] == "weather"
        assert (seen, os.environ.get("MLFLOW_DISABLE_TELEMETRY")) == (["true"], None)
    assert "store failed: gone." in capsys.readouterr().err
    search(**flags, mlflow="store")
    assert [run.info.status for run in logged("store")] == ["FINISHED"]


@pytest.mark.parametrize(
    "uri",
    [
        "http://ann:s3cret@127.0.0.1:{}",
        "http://127.0.0.1:{}?token=s3cret",
        "ann:s3cret@127.0.0.1:{}",
        "htp://a:s3cret@b",
    ],
)
def test_a_bad_uri_is_refused_before_training_and_its_secret_is_not_shown(flags, uri, dead_port, capfd):
    with pytest.raises(UserError, match=r"--mlflow .* cannot be used: .* Give a server") as raised:
        search(**flags, mlflow=uri.format(dead_port))
    assert "s3cret" not in str(raised.value) + "".join(capfd.readouterr())
    assert not flags["out"].exists()


def test_a_secret_is_neither_recorded_nor_in_the_next_command():
    settings, run = Settings(mlflow="https://ann:s3/cret@host"), locate("gs://bucket/run")  # which has no `retrain`
    assert "s3/" not in str(settings.recorded()) + Commands(settings, run).search_adding("a.csv")
    assert "--mlflow https://host" in Commands(Settings(mlflow="https://host"), run).search_adding("a.csv")


def test_a_missing_library_is_named(flags, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(UserError, match=r"--mlflow needs mlflow, which is not installed.*\[mlflow\]"):
        search(**flags, mlflow="store")
