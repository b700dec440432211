"""What a release stored keeps its ids and files, and its unchanged jobs are reused.

The folders `formats/2219fbc` and `formats/f70260d` were written by those commits, from the model-written rows and the
configs in them. The encoder "tiny/downloaded" is in its run alone, as a download is on a machine with no network.
"""

import json
import shutil
from pathlib import Path

import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError
from ensemble_search.model.folder import verify
from ensemble_search.reselect import select
from ensemble_search.run.folder import Run
from ensemble_search.storage.files import folder_digests
from ensemble_search.storage.versions import FORMAT
from tests.search_tests.runs import report, trained_now

HERE = Path(__file__).parents[1] / "formats"
IDS = {
    "1/model": "bcecc76e9e1ac0faabb11c38cbdbcf59ff983a6cf3915190d1995a8f3ba6209b",
    "1/run/model": "e9358774294fb9591d5150c3d0668260ccee7fd076e0463f295c6b1e1b4a6117",
    "2/model": "06f50e676fcac626247fcb04d01ddf26a9baaee18bc2e66f29b5d1954d8b3309",
    "2/run/model": "856b7297af306e992618421ae01e0d72619f8475a2c133da25485e9a0b498257",
    "2/tagged/model": "f6d9c7a8a8e4b6e6d00d523cd91d1b9f8de92ad2d84ffc1adf108bdb1df571d0",
    "2219fbc/run/model": "d1482dc1fa65f4f03f41ec09d9e6611a5a58c370de08659b3ba72c08b46ad2f8",
    "f70260d/entities/model": "482df91cbbb46dda5e6502516814cc6e08d22e35b9e0cf1c18677fbbd678530f",
    "f70260d/intents/model": "752e2161fcc5e4959b5f584bdb56a07b4defbc81043a9bac663c27cfef69d191",
}
SEARCHES = {
    "2219fbc/run": {
        "data": "train.csv",
        "members": "tfidf,small-kernel,large-logistic,bigru,ciba",
        "config": "config.toml",
        "oos_label": "oos",
        "reject_rate": 0.05,
    },
    "f70260d/intents": {
        "data": "intents.csv",
        "members": "tfidf,mine,leam",
        "config": "intents.toml",
        "oos_label": "oos",
        "reject_rate": 0.05,
        "unlabelled": "logs.txt",
    },
    "f70260d/entities": {
        "data": "entities.jsonl",
        "members": "small-kernel,crf-tagger,small-tagger,slot-gated",
        "config": "entities.toml",
    },
}


@pytest.fixture
def copy_of(tmp_path, monkeypatch):
    """Copies a release's examples, works in the copy, and gives the run's path there."""

    def copy(name):
        release, run = name.split("/")
        monkeypatch.chdir(shutil.copytree(HERE / release, tmp_path / release))
        return Path(run)

    return copy


def stored_results(run):
    kinds = ("jobs/", "trials/", "vectors/", "encoders/")
    return {name: digest for name, digest in folder_digests(run).items() if name.startswith(kinds)}


@pytest.mark.parametrize("model", IDS)
def test_a_stored_model_keeps_its_id_and_is_not_rewritten(model):
    before = folder_digests(HERE / model)
    assert Classifier.load(HERE / model).manifest.id == IDS[model]
    assert folder_digests(HERE / model) == before


@pytest.mark.parametrize("name", SEARCHES)
def test_select_writes_a_stored_runs_winner_again(name, copy_of):
    run = copy_of(name)
    with Run.locked(run) as opened:
        select(opened, None, None, Path("selected"))
    texts = ["will it rain in Oslo", "play a song", "wake me at six"]
    assert Classifier.load("selected").predict(texts) == Classifier.load(run).predict(texts)


def test_a_run_resumes_with_nothing_redone_but_what_now_learns_its_out_of_scope_rows(copy_of, capsys):
    name = "f70260d/intents"
    run = copy_of(name)
    before, jobs = stored_results(run), len(report(run)["jobs"])
    search(**SEARCHES[name], out=run)
    redone = trained_now(run)
    assert len(report(run)["jobs"]) == jobs
    assert "tfidf on all rows" in redone
    assert "tfidf fold 1" not in redone  # which holds them all out
    assert all(name.startswith(("tfidf", "guesses")) or name.endswith("with the logs") for name in redone)
    assert before.items() <= stored_results(run).items()
    assert "trained again: whatever the out-of-scope rows" in capsys.readouterr().err


def test_taggers_are_reused_unless_they_now_reorder_phrases_with_roles(copy_of, capsys):
    run, settings = copy_of("f70260d/entities"), SEARCHES["f70260d/entities"]
    in_order = "[member.crf-tagger]\naugmentation.reordered = 0\n[member.small-tagger]\naugmentation.reordered = 0\n"
    Path("in_order.toml").write_text(Path("entities.toml").read_text() + in_order)
    before = stored_results(run)
    search(**settings | {"config": "in_order.toml"}, out=shutil.copytree(run, "in_order"))
    assert (trained_now(Path("in_order")), stored_results(Path("in_order"))) == ([], before)

    capsys.readouterr()
    search(**settings | {"members": "small-kernel,crf-tagger"}, out=run)
    assert {name.split()[0] for name in trained_now(run)} == {"crf-tagger"}
    assert "trained again: crf-tagger" in capsys.readouterr().err


def test_members_whose_algorithm_has_changed_are_trained_again_and_no_file_is_lost(copy_of, capsys):
    run = copy_of("2219fbc/run")
    before = stored_results(run)
    search(**SEARCHES["2219fbc/run"], out=run)
    assert "trained again: tfidf; small-kernel; large-logistic; whatever the out" in capsys.readouterr().err
    assert {"tfidf on all rows", "small-kernel on all rows", "large-logistic on all rows"} <= set(trained_now(run))
    assert before.items() <= stored_results(run).items()
    assert verify(run / "previous").id == IDS["2219fbc/run/model"]

    search(**SEARCHES["2219fbc/run"], out=run)
    assert trained_now(run) == []
    assert "trained again" not in capsys.readouterr().err


def test_the_networks_of_format_1_are_reused(copy_of):
    run = copy_of("2219fbc/run")
    config = Path("config.toml")
    config.write_text(config.read_text().replace("trials = 1", "trials = 0"))
    search(**SEARCHES["2219fbc/run"] | {"members": "bigru,ciba"}, out=run)
    reused = {job["name"].split()[0] for job in report(run)["jobs"] if job["reused"]}
    assert reused == {"bigru-1", "ciba-1"}


def test_trials_of_format_1_are_numbered():
    run = Run(HERE / "2219fbc/run")
    numbers = [[trial.number for trial in run.trials(study.name)] for study in run.folder.glob("trials/*")]
    assert numbers == [[0, 1]] * 5


def test_revision_is_no_config_key(copy_of):
    run = copy_of("f70260d/intents")
    with Path("intents.toml").open("a") as config:
        config.write("[family.tfidf]\nrevision = 2\n")
    with pytest.raises(UserError, match="no setting 'revision'"):
        search(**SEARCHES["f70260d/intents"], out=run)


@pytest.mark.parametrize(("change", "message"), [({"oos_label": "x"}, "was changed"), ({"members": 7}, "is damaged")])
def test_an_altered_old_model_is_refused(change, message, copy_of):
    manifest = copy_of("f70260d/intents") / "model" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(UserError, match=message):
        Classifier.load(manifest.parent)


def test_an_old_record_that_is_written_again_is_not_upgraded_twice(copy_of):
    run = Run(copy_of("f70260d/intents"))
    record = run.record()
    run.write_record(record)
    assert run.record() == record.model_copy(update={"format": FORMAT})


def test_a_new_model_stores_its_id(tiny_model):
    assert json.loads((tiny_model / "manifest.json").read_bytes())["id"] == verify(tiny_model).with_id().id
