"""The install for predicting, the Dockerfile that uses it, and how `make` avoids torch's CUDA build."""

import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import httpx
import pytest

from ensemble_search import Classifier, search
from ensemble_search.errors import UserError, needing_packages
from ensemble_search.run import messages
from testbed.llm import mock_llm
from testbed.servers import launched
from tests import toy, travel
from tests.project_tests.test_layout import imports

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((ROOT / each / "pyproject.toml").read_text())["project"] for each in (".", "packages/predict")
)
PACKAGES = ("trainables", "ensemble_search", "serve_app")
CHINESE = {"天气": "今天下雨吗", "音乐": "播放一首歌曲", "订票": "订票去北京"}


def test_it_is_the_same_release_with_fewer_dependencies():
    assert set(LIGHT["dependencies"]) < set(FULL["dependencies"])
    assert LIGHT["version"] == f"{FULL['version']}+predict"
    assert all(LIGHT[key] == FULL[key] for key in ("name", "requires-python", "scripts"))


def test_every_library_that_is_imported_is_declared():
    def normalised(names):
        return {re.match(r"[\w.-]+", name)[0].lower().replace("_", "-") for name in names}

    imported = set().union(*(names for package in PACKAGES for names in imports(package).values()))
    libraries = imported - {*sys.stdlib_module_names, *PACKAGES}
    declared = normalised(FULL["dependencies"] + FULL["optional-dependencies"]["mlflow"])
    makers = packages_distributions()
    undeclared = {name for name in libraries if not normalised(makers.get(name, [name])) & declared}
    # FastAPI and pydantic choose the versions of the first two. Only a plug-in's own tests import the third.
    assert undeclared == {"starlette", "pydantic_core", "pytest"}


def test_whatever_it_lacks_is_named_with_the_command_that_installs_it():
    lacking = {re.match(r"[\w-]+", each)[0] for each in set(FULL["dependencies"]) - set(LIGHT["dependencies"])}
    assert {"torch", "ray", "scipy", "pyarrow"} < lacking
    for name, target in [*((name.replace("-", "_"), ".") for name in lacking), ("mlflow", '".[mlflow]"')]:
        message = f"^This needs {name}, which is not installed.*`pip install {re.escape(target)}`"
        with pytest.raises(UserError, match=message), needing_packages("This"):
            raise ModuleNotFoundError(name=f"{name}.part")
    with pytest.raises(ModuleNotFoundError, match="no_such_module"), needing_packages("This"):
        __import__("no_such_module")


@pytest.mark.parametrize(
    ("settings", "found", "sources", "said"),
    [
        ("", "own", "own", ""),
        (":env:.extra-index-url='x'", "pytorch", "own pytorch", ""),
        ("", "nowhere", "own pytorch", "No CPU build"),
        ("global.index-url='x'", "pytorch", "own", "No CPU build"),
        (":env:.no-index='1'", "pytorch", "own", "No CPU build"),
    ],
)
def test_make_asks_pytorchs_index_only_if_pip_may_and_must(settings, found, sources, said, tmp_path):
    (tmp_path / "python").write_text(
        f"""#!/bin/sh
        case "$*" in *config*) echo "{settings}"; exit;; *--index-url*) source=pytorch;; *) source=own;; esac
        echo $source >> {tmp_path}/asked; test $source = {found}"""
    )
    (tmp_path / "python").chmod(0o755)
    output = subprocess.check_output(["make", "-s", "cpu-torch", f"BIN={tmp_path}"], cwd=ROOT, text=True)
    assert (tmp_path / "asked").read_text().split() == sources.split()
    assert output[:12] == said


class Container:
    """The Dockerfile's steps, in a new virtual environment. Its paths and its port are moved, and its user is ours."""

    def __init__(self, folder):
        self.folder = folder
        lines = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if not line.startswith("#")]
        self.steps = dict(line.split(" ", 1) for line in lines)
        assert [line.split()[0] for line in lines] == ["FROM", "COPY", "RUN", "USER", "EXPOSE", "HEALTHCHECK", "CMD"]
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        venv.create(folder / "env", with_pip=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.options = {"cwd": folder, "env": inherited | {"PATH": f"{folder}/env/bin:{os.defpath}"}, "text": True}

    def step(self, name):
        moved = re.sub(r"/(source|model)\b", rf"{self.folder}/\1", self.steps[name])
        return moved.replace(self.steps["EXPOSE"], str(self.port)).replace("0.0.0.0", "127.0.0.1")

    def build(self):
        origin, target = self.step("COPY").split()
        for kept in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
            Path(target, kept).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / kept).is_dir() else shutil.copy)(ROOT / origin / kept, Path(target, kept))
        self.output("sh", "-c", self.step("RUN"))

    def run(self, *command, text=None):
        return subprocess.run(command, input=text, capture_output=True, **self.options)

    def output(self, *command, text=None):
        result = self.run(*command, text=text)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def is_healthy(self):
        return self.run(*json.loads(self.step("HEALTHCHECK").partition("CMD")[2])).returncode == 0


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    container = Container(tmp_path_factory.mktemp("container"))
    container.build()
    yield container
    shutil.rmtree(container.folder)


@pytest.fixture(scope="module")
def models(in_process, tiny_config, tmp_path_factory):
    """By a text for each: one with entities, a Chinese one with several intents a row, and an earlier release's."""
    folder, config = tmp_path_factory.mktemp("models"), tiny_config("folds = 3")
    search(travel.write(folder / "a.jsonl", [*travel.rows(), *travel.LISTS]), out=folder / "a", config=config)
    rows = [
        {"text": f"{CHINESE[first]}{CHINESE[second]}{ending}", "intents": sorted({first, second})}
        for first in CHINESE
        for second in CHINESE
        for ending in "你我请谢好呢"
    ]
    chinese = travel.write(folder / "b.jsonl", rows)
    search(chinese, out=folder / "b", config=config, multi_label=True, members="small-kernel")
    return {
        "fly from Oslo to NYC": folder / "a/model",
        "今天下雨吗订票去北京": folder / "b/model",
        "will it rain": ROOT / "tests/formats/1/run/model",
    }


@pytest.mark.slow
def test_a_wheel_that_is_built_from_its_sdist_has_all_the_source(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT / "packages/predict"], check=True)
    source = subprocess.check_output(["git", "ls-files", *PACKAGES], cwd=ROOT, text=True).split()
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "serve_app/deployment.py" in source and set(source) <= set(wheel.namelist())


@pytest.mark.slow
def test_it_is_small(container):
    files = [path for path in (container.folder / "env").rglob("*") if path.is_file() and not path.is_symlink()]
    assert 100e6 < sum(path.stat().st_size for path in files) < 300e6
    installed = {each["name"] for each in json.loads(container.output("pip", "list", "--format", "json"))}
    assert installed & {"ensemble-search", "torch", "ray", "scipy", "pyarrow", "onnx", "jinja2"} == {"ensemble-search"}


@pytest.mark.slow
def test_it_predicts_as_the_full_install_does(container, models):
    script = (
        "import json, sys, ensemble_search as e; print(json.dumps(e.Classifier.load(sys.argv[1]).predict([input()])))"
    )
    answers = []
    for text, model in models.items():
        (expected,) = Classifier.load(model).predict([text])
        answers.append(json.loads(container.output("ensemble-search", "predict", model, text=text)))
        assert [answers[-1]] == json.loads(container.output("python", "-c", script, model, text=text)) == [expected]
        table = toy.write_csv(container.folder / "in.csv", [(text, expected["intent"])])
        container.output("ensemble-search", "predict", model, table, "--out", "out.csv")
        (row,) = csv.DictReader((container.folder / "out.csv").read_text("utf-8-sig").splitlines())
        assert (row["text"], row["intent"]) == (text, expected["intent"])
    assert travel.named(answers[0]) == [("city", "Oslo"), ("city", "New York")]
    assert {each["intent"] for each in answers[1]["intents"]} == {"天气", "订票"}


@pytest.mark.slow
def test_what_needs_more_says_what_to_install(container, tiny_model):
    for arguments, message in [
        (["run"], "A search needs"),
        (["serve", tiny_model], "Without --standalone, this command needs ray"),
        (["predict", ROOT / "tests/formats/1/model"], "This model needs torch"),
        (["predict", tiny_model, "--out", "out.parquet"], "This command needs pyarrow"),
    ]:
        result = container.run("ensemble-search", *arguments, text="hi")
        assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
        assert re.search(f"{message}.*`pip install .`", result.stderr), result.stderr


@pytest.mark.slow
def test_the_image_serves_as_another_user_than_root(container, models):
    (text, model), *_ = models.items()
    shutil.copytree(model, container.folder / "model")
    assert int(container.steps["USER"]) > 0
    assert not container.is_healthy()
    with subprocess.Popen(json.loads(container.step("CMD")), **container.options) as server:
        try:
            deadline = time.monotonic() + 300
            while not container.is_healthy():
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            answer = httpx.post(f"http://127.0.0.1:{container.port}/predict", json={"text": text}, timeout=60).json()
        finally:
            server.terminate()
    assert server.returncode == 0
    assert answer["entities"] == Classifier.load(model).predict([text])[0]["entities"]


@pytest.mark.slow
def test_it_serves_a_run_with_the_log_the_fallback_values_and_long_texts(container, in_process, tmp_path):
    run, (known, intent) = tmp_path / "run", toy.rows()[0]
    search(toy.write_csv(tmp_path / "train.csv", toy.rows()), out=run, members="tfidf", builtin="all")
    texts = ["qqq $20.50 zzz", "We had a lovely week at the lake. " * 50 + known]
    with mock_llm(lambda call: intent) as llm:
        flags = ["--standalone", f"--port={container.port}", "--log", f"--fallback={llm.url}", "--fallback-model=tiny"]
        command = [container.folder / "env/bin/ensemble-search", "serve", run, *flags]
        with launched(list(map(str, command)), container.port, {"PYTHONPATH": ""}) as server:
            server.wait_for_output("Serving model")
            strange, long = httpx.post(f"{server.url}/predict", json={"texts": texts}, timeout=60).json()["predictions"]
    assert (strange["source"], strange["entities"][0]["resolved"]["value"]) == ("fallback", 20.5)
    assert (long["intent"], "passage" in long) == (intent, True)
    assert "examples" in str(llm.calls[0].body["messages"][0]).partition("keys of this")[2]
    assert messages.count(run) == 2


@pytest.mark.slow
def test_either_install_takes_the_place_of_the_other(container):
    (packages,) = container.folder.glob("env/lib/*/site-packages")
    for address, project in ("", FULL), ("#subdirectory=packages/predict", LIGHT):
        container.output("pip", "install", "--no-deps", "--no-compile", f"git+{ROOT.as_uri()}{address}")
        assert container.output("ensemble-search", "--version") == f"ensemble-search {project['version']}\n"
        assert len(list(packages.glob("ensemble_search-*"))) == 1
