"""Imports point one way, and heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tests import toy

ROOT = Path(__file__).parents[2]


def imports(package):
    """For each module, the top-level names of all that it imports, anywhere in it."""
    found = {}
    for path in (ROOT / package).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        found[path.relative_to(ROOT).as_posix()] = {name.split(".")[0] for name in names}
    assert len(found) > 3
    return found


def importers(package, names):
    return {module for module, imported in imports(package).items() if imported & names}


def test_imports_point_one_way():
    assert importers("trainables", {"ensemble_search", "serve_app", "ray"}) == set()
    assert importers("ensemble_search", {"serve_app"}) == set()


def test_ray_is_imported_only_under_cluster():
    assert {str(Path(module).parent) for module in importers("ensemble_search", {"ray"})} == {"ensemble_search/cluster"}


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
