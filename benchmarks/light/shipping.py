"""What it takes to ship a `fast` model: its size, and that of the install.

Each case is searched on rows of a training file, and scored on other rows of it. With `--runs`, the run is kept as
CASE/run beside CASE/held-out.csv, and a case that has a model is not searched again.
"""

import argparse
import json
import subprocess
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.light.small_search import drawn
from benchmarks.measuring import measured, product_command

CASES = {"english-300": ("banking77", 300, 20), "banking77": ("banking77", 9000, 77), "chinese": ("smp2017", 1800, 31)}
"""Each one's data set, rows and intents."""
_MB = 1e6
_ROOT = Path(__file__).resolve().parents[2]


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file()) / _MB


def install_megabytes() -> float:
    """Of a new virtual environment, pip included, with the install for predicting."""
    with TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        command = [f"{folder}/bin/pip", "install", "--constraint", "constraints.txt", "./packages/predict"]
        subprocess.run(["env", "-u", "PYTHONPATH", *command], cwd=_ROOT, check=True, capture_output=True)
        return megabytes(Path(folder, "lib")) + megabytes(Path(folder, "bin"))


def accuracy(run: Path, held_out: Path) -> float:
    scores = subprocess.check_output(product_command("evaluate", run, held_out, "--json"))
    return 100 * json.loads(scores)["accuracy"]


def row(case: str, figure: str, value: float) -> None:
    print(f"| {case} | {figure} | {value:.2f} |", flush=True)


def measure(case: str, folder: Path, arguments: argparse.Namespace) -> None:
    run, held_out = folder / "run", folder / "held-out.csv"
    if not (run / "model").is_dir():
        name, rows, intents = CASES[case]
        train, _ = drawn(arguments.data / name / "train.csv", rows, intents, folder)
        measured(product_command("run", train, "--out", run), run.with_suffix(".log"))
    row(case, "Model, MB", megabytes(run / "model"))
    row(case, "Held-out accuracy, %", accuracy(run, held_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--runs", type=Path, help="a folder in which runs are kept, and found again")
    parser.add_argument("--no-install", action="store_true", help="do not measure the install, which needs a network")
    arguments = parser.parse_args()
    print("| Case | Figure | Value |\n|---|---|---|")
    with TemporaryDirectory() as aside:
        for case in arguments.cases:
            measure(case, (arguments.runs or Path(aside)).resolve() / case, arguments)
    if not arguments.no_install:
        print(f"\nThe install for predicting: {install_megabytes():.0f} MB")


if __name__ == "__main__":
    main()
