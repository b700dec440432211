"""Making a model live, keeping it, and rolling back."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ensemble_search import Classifier
from ensemble_search.errors import UserError
from ensemble_search.model.folder import verify
from ensemble_search.run import releases
from ensemble_search.run.folder import Run
from ensemble_search.traffic import promotion
from ensemble_search.traffic.held_out import rows_of
from tests.cli_tests import promoted
from tests.cli_tests.promoted import ROWS, TRAFFIC, live_id, status, train
from tests.cli_tests.test_cli import call

pytestmark = pytest.mark.usefixtures("in_process")
run = promoted.run

FORMATS = Path(__file__).parents[1] / "formats"
# Promotes a run, and kills itself before its Nth change to the disk.
KILLED_PROMOTION = """
import os, signal, sys
from pathlib import Path
from ensemble_search.traffic.promotion import check, promote

check(Path(sys.argv[1]))

def count(event, arguments):
    global left
    if event in ("os.rename", "os.link", "os.mkdir", "os.remove", "shutil.copyfile"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    left = int(line)
    if (child := os.fork()) == 0:
        sys.addaudithook(count)
        promote(Path(sys.argv[1]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_retrained_model_goes_live_only_when_promoted(run, capsys):
    first, second = live_id(run), train(run, add=TRAFFIC)
    assert [status(capsys, run)[key] for key in ("live", "latest")] == [first, second]
    code, out, _ = call(capsys, "promote", run)
    assert code == 0 and "40 labelled texts of traffic" in out and f"{second[:12]} is live" in out
    found = status(capsys, run)
    assert found["live"] == live_id(run) == second
    assert [each["rows"] for each in found["releases"]] == [{"given": 160}, {"given": 160, "added": 40}]
    assert found["releases"][0]["accuracy"] > 0.9
    call(capsys, "forget", run, "week0.csv")
    code, _, err = call(capsys, "promote", run)
    assert code == 0 and "has not learned 40 changes" in err
    assert status(capsys, run)["releases"] == found["releases"]


@pytest.mark.parametrize("old", ["1/run", "f70260d/intents", "f70260d/entities"])
def test_a_run_of_an_earlier_release(old, tmp_path, capsys):
    run = shutil.copytree(FORMATS / old, tmp_path / "run")
    if not (run / "model").exists():
        shutil.copytree(FORMATS / "1/model", run / "model")
    assert call(capsys, "promote", run)[0] == 0
    assert status(capsys, run)["live"] == live_id(run) == verify(run / "model").id
    rows = rows_of(run, verify(run / "model"))
    assert len(rows) > 5 and all(row.held_out for row in rows)
    assert json.loads(call(capsys, "explain", run, rows[0].text, "--json")[1])["nearest"][0]["text"] == rows[0].text


def test_rollback_goes_back_past_what_was_rolled_back(run, capsys):
    ids = [live_id(run)]
    for rows in TRAFFIC[::2], TRAFFIC[1::2]:
        ids.append(train(run, add=rows))
        assert promotion.promote(run).accepted
    assert call(capsys, "rollback", run)[0] == 0 and live_id(run) == ids[1]
    assert promotion.promote(run).accepted and live_id(run) == ids[2]
    for expected in ids[1], ids[0]:
        assert expected[:12] in call(capsys, "rollback", run)[1] and live_id(run) == expected
    code, _, err = call(capsys, "rollback", run)
    assert code == 2 and "none to go back to" in err
    assert call(capsys, "status", run)[1].count("rolled back") == 3
    assert Classifier.load(run).manifest.id == ids[2]


def test_a_damaged_release_is_not_rolled_back_to_or_compared_with(run, capsys):
    damaged = next(releases.live_or_latest(run).rglob("*.safetensors"))
    damaged.write_bytes(b"")
    second = train(run, add=TRAFFIC)
    assert "The live model cannot be read" in call(capsys, "promote", run)[1]
    assert call(capsys, "promote", run, "--force")[0] == 0
    code, _, err = call(capsys, "rollback", run)
    assert code == 2 and "is damaged" in err and live_id(run) == second


def test_an_encoder_is_stored_once_and_explains(tmp_path, tiny_config, capsys):
    run, settings = tmp_path / "run", {"members": ["small-kernel"], "config": tiny_config()}
    for rows in ROWS, ROWS + TRAFFIC:
        train(run, rows, **settings)
        promotion.promote(run, force=True)
    first, second = run.glob("releases/*/encoders/0/model.safetensors")
    assert first.samefile(second) and not first.samefile(run / "model/encoders/0/model.safetensors")
    nearest = json.loads(call(capsys, "explain", run, "play a song", "--json")[1])["nearest"][0]
    assert (nearest["text"], nearest["similarity"]) == ("play a song", pytest.approx(1, abs=1e-3))


def test_a_kill_at_any_moment_leaves_one_whole_live_model(run):
    first, second = live_id(run), train(run, add=TRAFFIC)
    command, seen = [sys.executable, "-c", KILLED_PROMOTION, run], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as promoter:
        while second not in seen:
            print(len(seen) + 1, file=promoter.stdin)
            assert int(promoter.stdout.readline()) in (0, -signal.SIGKILL)
            seen.append(live_id(run))
    assert len(seen) > 8 and set(seen) == {first, second}


def test_it_works_beside_a_running_search(run, capsys):
    second = train(run, add=TRAFFIC)
    with Run.locked(run):
        assert call(capsys, "promote", run)[0] == 0 and live_id(run) == second
        assert call(capsys, "rollback", run)[0] == 0


def test_only_the_model_that_was_shown_is_promoted(run):
    shown = promotion.check(run).latest
    train(run, add=TRAFFIC)
    with pytest.raises(UserError, match="Another model has been trained"):
        promotion.promote(run, expected=shown)
    promotion.promote(run)
    with pytest.raises(UserError, match="Another model has gone live"):
        releases.roll_back(run, expected=shown)


@pytest.mark.parametrize("command", ["promote", "rollback", "status"])
def test_only_a_local_run_will_do(command, tiny_model, capsys):
    before = sorted(tiny_model.iterdir())
    assert "is not a run" in call(capsys, command, tiny_model)[2]
    assert "needs a local run" in call(capsys, command, tiny_model.as_uri())[2]
    assert sorted(tiny_model.iterdir()) == before
