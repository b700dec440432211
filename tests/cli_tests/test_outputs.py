"""Whatever a command writes: no edit is lost, the mode stays, and a kill or a race leaves one whole result."""

import itertools
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from ensemble_search.cli import main
from ensemble_search.model.folder import verify
from ensemble_search.run.folder import Run
from ensemble_search.storage.files import digest, folder_digests
from tests import toy
from tests.cli_tests.test_cli import call

FILES = {"convert": "out.jsonl", "predict": "out.csv", "review": "out.csv"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy.build_model(tmp_path_factory.mktemp("outputs") / "model", familiarity=True)


@pytest.fixture
def arguments(model, tmp_path, monkeypatch):
    """Give a command's arguments. Each of its two versions has another result."""
    monkeypatch.chdir(tmp_path)
    for version, ending in enumerate([" tomorrow", " my dear"]):
        toy.write_csv(f"{version}.csv", toy.rows(endings=[ending, " at once"]))

    def make(command, version, out=None, source=model):
        flags = ["--reject-rate", f"0.{version + 1}"] if command == "calibrate" else []
        file = f"{version}.csv"
        if command == "review":  # of one text, as grouping many is slow
            file = str(toy.write_csv(f"log{version}.csv", [(f"hello there {version}", "greet")]))
        inputs = [file] if command == "convert" else [str(source), file]
        return [command, *inputs, "--out", out or FILES.get(command, "out"), *flags]

    return make


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def content(path):
    return folder_digests(Path(path)) if Path(path).is_dir() else Path(path).read_bytes()


def results(capsys, arguments, command):
    outs = [f"expected/{version}{FILES.get(command, '')}" for version in (0, 1)]
    assert [call(capsys, *arguments(command, version, out))[0] for version, out in enumerate(outs)] == [0, 0]
    assert content(outs[0]) != content(outs[1])
    return list(map(content, outs))


@pytest.mark.parametrize("command", FILES)
def test_a_file_is_replaced_with_its_mode_until_it_is_edited(capsys, arguments, command):
    out, expected = Path(FILES[command]), results(capsys, arguments, command)
    out.touch(0o600)
    for version in (0, 0, 1):
        assert call(capsys, *arguments(command, version))[0] == 0
        assert (content(out), mode(out)) == (expected[version], 0o600)
    out.write_bytes(edited := content(out).replace(b"greet", b"hello"))
    status, _, error = call(capsys, *arguments(command, 1))
    assert (status, "never overwritten" in error, content(out)) == (2, True, edited)
    out.unlink()
    assert call(capsys, *arguments(command, 1))[0] == 0


@pytest.mark.parametrize("command", FILES)
def test_a_file_with_no_checksum_is_replaced_only_by_the_same(capsys, arguments, command):
    Path(FILES[command]).write_bytes(results(capsys, arguments, command)[0])
    assert [call(capsys, *arguments(command, version))[0] for version in (1, 0, 1)] == [2, 0, 0]


def test_another_commands_file_stays_and_an_earlier_releases_review_does_not(capsys, arguments):
    assert [call(capsys, *arguments(command, 0))[0] for command in ("review", "predict")] == [0, 2]
    Path(".out.csv.sha256").write_text(digest(content("out.csv")))
    assert call(capsys, *arguments("review", 1))[0] == 0


def test_a_link_stays_a_link_and_a_pipe_a_pipe(capsys, arguments):
    Path("out.jsonl").symlink_to("real.jsonl")
    assert [call(capsys, *arguments("convert", version))[0] for version in (0, 1)] == [0, 0]
    assert Path("out.jsonl").is_symlink() and b"my dear" in content("real.jsonl")
    os.mkfifo("pipe.jsonl")
    assert call(capsys, *arguments("convert", 0, "pipe.jsonl"))[0] == 2
    assert Path("pipe.jsonl").is_fifo()


def test_a_model_keeps_its_modes_and_an_edited_card(capsys, arguments):
    call(capsys, *arguments("calibrate", 0))
    modes = {"out": 0o750, "out/members": 0o500, "out/manifest.json": 0o600}
    for path, each in modes.items():
        Path(path).chmod(each)
    assert [call(capsys, *arguments("calibrate", version))[0] for version in (1, 0)] == [0, 0]
    assert {path: mode(path) for path in modes} == modes
    assert sorted(path.name for path in Path().iterdir()) == ["0.csv", "1.csv", "out"]
    Path("out/README.md").write_bytes(edited := content("out/README.md") + b"Ask Kim before you deploy it.")
    status, _, error = call(capsys, *arguments("calibrate", 1))
    assert (status, "would be lost: README.md" in error, content("out/README.md")) == (2, True, edited)


@pytest.mark.parametrize("command", ["convert", "calibrate"])
def test_of_two_at_once_both_succeed_and_one_result_is_whole(capsys, arguments, command, monkeypatch):
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or Typer sets and deletes it, which two threads cannot
    expected, start = results(capsys, arguments, command), Barrier(2)

    def status(version):
        start.wait()
        with pytest.raises(SystemExit) as stopped:
            main(arguments(command, version))
        return stopped.value.code

    with ThreadPoolExecutor(2) as threads:
        for _ in range(5):
            assert list(threads.map(status, (0, 1))) == [0, 0]
            assert content(FILES.get(command, "out")) in expected


def is_killed_at_rename(number, arguments):
    """Run a command in a child that dies, with no clearing up, just before it renames or removes for the nth time."""
    steps = itertools.count()

    def die(event, _):
        if event in ("os.rename", "shutil.rmtree") and next(steps) == number:
            os._exit(9)

    if not (child := os.fork()):
        try:
            sys.addaudithook(die)
            main(arguments)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux swaps two folders in one step")
@pytest.mark.parametrize("command", ["convert", "calibrate"])
def test_a_kill_leaves_the_old_result_or_the_new_and_the_command_works_again(capsys, arguments, command):
    expected, kills = results(capsys, arguments, command), 0
    assert call(capsys, *arguments(command, 0))[0] == 0
    while is_killed_at_rename(kills, arguments(command, 1)):
        assert content(FILES.get(command, "out")) in expected
        assert call(capsys, *arguments(command, 0))[0] == 0
        kills += 1
    assert kills and content(FILES.get(command, "out")) == expected[1]


def test_where_folders_cannot_be_swapped_a_model_is_recovered(capsys, arguments, model, monkeypatch):
    monkeypatch.setattr("ensemble_search.storage.files._exchange", lambda first, second: False)
    shutil.copytree(model, ".out.ensemble-search.old")
    assert call(capsys, *arguments("calibrate", 0, source="out"))[0] == 0
    assert verify(Path("out")).policy.rejects
    assert sorted(path.name for path in Path().iterdir()) == ["0.csv", "1.csv", "out"]


@pytest.mark.parametrize(("given", "folder"), [("out", ""), ("link", ""), ("run", "run")])
def test_a_model_that_a_kill_left_aside_is_read_there(capsys, arguments, model, given, folder):
    aside = Path(folder, f".{'model' if folder else 'out'}.ensemble-search.old")
    shutil.copytree(model, aside)
    Path("link").symlink_to("out")
    assert call(capsys, *arguments("predict", 0, source=given))[0] == 0
    assert content(aside) == content(model)


@pytest.mark.parametrize("name", ["suspects.csv", "report.html"])
def test_an_edited_file_of_a_run_is_kept_whatever_its_time(tmp_path, name):
    run, path = Run(tmp_path), tmp_path / name
    run.write_report({name: b"first", "report.json": b"first"})
    path.write_bytes(b"edited")
    path.chmod(0o600)
    os.utime(path, (0, 0))
    run.write_report({name: b"second", "report.json": b"second"})
    kept = path.with_stem(f"{path.stem}-edited")
    assert [(content(each), mode(each)) for each in (path, kept)] == [(b"second", 0o600), (b"edited", 0o600)]


def test_drafted_factors_keep_their_mode_and_their_edits(tmp_path):
    def draft():
        return Run(tmp_path).keep_draft(lambda path: path.write_bytes(b"draft"))

    draft().chmod(0o600)
    assert (draft().name, mode(draft())) == ("factors.csv", 0o600)
    draft().write_bytes(b"edited")
    assert (draft().name, content(tmp_path / "factors.csv")) == ("factors-2.csv", b"edited")
