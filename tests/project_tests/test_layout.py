"""Imports point one way, and heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from tests import toy

ROOT = Path(__file__).parents[2]

# A folder or file imports only from those before it. Those in one string do not import each other. "" is `__init__`.
ORDER = {
    "trainables": [
        *(
            "",
            "arrays logistic text value",
            "passages query_type spans",
            "factors objective tags",
            "entity_lists",
            "member",
            "intent_names",
            "neural",
            "encoders",
        ),
        *("tfidf", "frozen finetuned scratch ciba plugins", "taggers", "catalog"),
    ],
    "ensemble_search": [
        *(
            "errors",
            "progress forks families llm",
            "threads",
            "storage",
            "values",
            "model",
            "data",
            "run",
            "planning",
            "selection",
            "training",
            "execution",
            "evaluation",
        ),
        *("traffic", "report", "pipeline reselect", "api", "cli", ""),
    ],
    "serve_app": ["", "http", "launch", "ui deployment"],
}
PACKAGES = list(ORDER)


def imports(package):
    """For each module, the top-level names of all that it imports, anywhere in it."""
    found = {}
    for path in (ROOT / package).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        found[path.relative_to(ROOT).as_posix()] = {name.split(".")[0] for name in names}
    assert len(found) > 2
    return found


def importers(package, names):
    return {module for module, imported in imports(package).items() if imported & names}


def own_imports():
    """For each module, those of ours that it imports: at its top, in a function, or for type checking."""
    paths = {name_of(path): path for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    found = {}
    for module, path in paths.items():
        found[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in paths else node.module for name in names}
        found[module] &= set(paths)
    assert len(found) > 100
    return found


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def part_of(module):
    return ".".join(module.split(".")[:2])


def test_imports_point_one_way():
    lines = [
        [f"{package}.{part}".rstrip(".") for part in line.split(" ")] for package in PACKAGES for line in ORDER[package]
    ]
    rank = {part: number for number, line in enumerate(lines) for part in line}
    modules = own_imports()
    assert set(map(part_of, modules)) == set(rank)
    pairs = [(module, other) for module, others in modules.items() for other in others]
    assert [(a, b) for a, b in pairs if part_of(a) != part_of(b) and rank[part_of(a)] <= rank[part_of(b)]] == []


def test_there_is_no_import_circle():
    TopologicalSorter(own_imports()).prepare()


def test_tests_and_benchmarks_share_only_the_testbed():
    assert importers("tests", {"benchmarks"}) == importers("benchmarks", {"tests"}) == set()
    assert importers("testbed", {"tests", "benchmarks"}) == set()
    for package in PACKAGES:
        assert importers(package, {"tests", "benchmarks", "testbed"}) == set()


def test_where_ray_is_imported():
    assert importers("trainables", {"ray"}) == set()
    assert {str(Path(module).parent) for module in importers("ensemble_search", {"ray"})} == {
        "ensemble_search/execution"
    }
    assert importers("serve_app/http", {"ray"}) == set()


def test_a_server_starts_without_the_readers_of_data():
    script = "import sys, serve_app.launch.standalone; print('ensemble_search.data.readers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_selection_is_numpy_alone():
    assert importers("ensemble_search/selection", {"torch", "sklearn", "scipy", "pyarrow"}) == set()


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["check", "train.csv"]])
def test_help_and_check_load_nothing_heavy(arguments, tmp_path):
    toy.write_csv(tmp_path / "train.csv", toy.rows())
    script = (
        "import atexit, sys; from ensemble_search.cli import main;"
        "atexit.register(lambda: print({'ray', 'torch', 'sklearn', 'transformers'} & set(sys.modules))); main()"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] == "set()"
