"""The README and the pages on data: their sample files are saved, their commands are run, and their tables are true."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from ensemble_search.data import limits
from ensemble_search.data.names import role
from tests import toy
from tests.data_tests.files import read, write

ROOT = Path(__file__).parents[2]
# For each page: how many commands it has.
COMMANDS = {
    "README.md": 9,
    "docs/reference/data.md": 1,
    "docs/tutorials/from-spreadsheet.md": 4,
    "docs/tutorials/from-rasa.md": 4,
    "docs/tutorials/from-fasttext.md": 4,
    "docs/tutorials/traffic.md": 16,
}
# For each tutorial: what its last command prints.
TUTORIALS = {
    "docs/tutorials/from-spreadsheet.md": '"intent": "card_arrival"',
    "docs/tutorials/from-rasa.md": "check_balance",
    "docs/tutorials/from-fasttext.md": '"intent": "lights"',
}
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}


def follow(page, folder):
    """Save a page's files, and return its commands, each with the output that the page shows, if it does."""
    steps = []
    blocks = re.findall(r"(?:as `([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    for path, language, body in blocks:
        if path:
            write(folder, path, body)
        elif language == "sh":
            steps.extend([command, None] for command in body.splitlines())
        elif language == "text":
            steps[-1][1] = body
    assert len(steps) == COMMANDS[page]
    return steps


def run(command, folder):
    environment = os.environ | ENVIRONMENT
    result = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


@contextmanager
def serving(command, folder, port):
    with subprocess.Popen(f"exec {command}", shell=True, cwd=folder, env=os.environ | ENVIRONMENT) as server:
        try:
            deadline, healthy = time.monotonic() + 300, False
            while not healthy:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
                with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
                    connection.request("GET", "/health")
                    healthy = connection.getresponse().status == 200
            yield
        finally:
            server.terminate()


def run_all(commands, folder):
    """What the last command prints. A server stays up for the commands after it, on a free port in place of 8000."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        for command in (command.replace("8000", str(port)) for command in commands):
            if command.startswith("ensemble-search serve"):
                assert f"--port {port}" in command, "without --port 8000 on the page, the test cannot pick a free port"
                stack.enter_context(serving(command, folder, port))
            else:
                printed = run(command, folder)
    return printed


@pytest.fixture
def cards(tmp_path):
    """A folder with the `train.csv` that the README's reader brings."""
    asked = ["my card has not arrived", "the card never got here", "my new card did not come", "where is my card"]
    pairs = toy.rows(endings=[""]) + [(text, "card_arrival") for text in [*asked, "no card came in the post"]]
    return toy.write_csv(tmp_path / "train.csv", pairs).parent


@pytest.mark.parametrize("page", [*TUTORIALS, "docs/reference/data.md"])
def test_check_prints_what_the_page_shows(tmp_path, page):
    ((command, shown),) = [step for step in follow(page, tmp_path) if step[1]]
    assert run(command, tmp_path) == shown


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS)
def test_every_command_works(tmp_path, page):
    assert TUTORIALS[page] in run_all([command for command, _ in follow(page, tmp_path)], tmp_path)
    assert list(tmp_path.glob("runs/*/report.html"))


@pytest.mark.slow
def test_the_readmes_commands(cards):
    """They download the default encoder. The two `make` lines are only planned, as one of them runs this suite."""
    demo, test, *quick_start = (command for command, _ in follow("README.md", cards))
    assert "run_search.py" in run(demo.replace("make", "make --dry-run", 1), ROOT)
    assert "pytest" in run(test.replace("make", "make --dry-run", 1), ROOT)
    *start, curl, review, retrain, promote = quick_start
    logged = "until ensemble-search status runs/cards | grep -q Traffic; do sleep 1; done"
    commands = [*start, f"{curl} > answer.json", f"timeout 120 sh -c '{logged}'", review, retrain, promote]
    assert "is live" in run_all(commands, cards)
    assert json.loads((cards / "answer.json").read_bytes())["intent"] == "card_arrival"


@pytest.mark.slow
def test_the_readmes_python_example(cards):
    """It downloads the default encoder."""
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    write(cards, "example.py", example)
    assert "card_arrival" in run("python example.py", cards)


def test_the_reference_is_true(tmp_path):
    page = (ROOT / "docs/reference/data.md").read_text("utf-8")
    shapes = re.findall(r"\| `([\[{].*)` \|$", (ROOT / "docs/reference/formats.md").read_text("utf-8"), re.M)
    assert len(shapes) == 6
    assert all(read(tmp_path, "a.json", shape).labels[0] == "greet" for shape in shapes)
    for column in ("Text", "Label"):
        names = re.search(rf"^\| {column} \| (.*) \|$", page, re.M)[1].split(", ")
        assert {role(name, exact=True) for name in names} == {column.lower()}
    stated = page.split("## Limits")[1].split("## ")[0]
    for value in (value for name, value in vars(limits).items() if name.startswith("MAX_")):
        assert re.search(rf" {value // 2**20} MB" if value % 2**20 == 0 else rf" {value:,} ", stated)
