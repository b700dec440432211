"""How a `compact` search's trainings scale with workers, what Ray adds to them, and a projection for large clusters.

python -m benchmarks.scaling speedup [DATA] [--rows 1000] [--seeds 3]
python -m benchmarks.scaling overhead [DATA] [--rows N] [--seeds 3] [--out RUN]
python -m benchmarks.scaling projection RUN

The first two need Linux and two quiet cores, and read only DATA/atis/train.csv.
"""

import argparse
import csv
import heapq
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.sources import read_labelled

LEAST_SPEEDUP = 1.7
MOST_OVERHEAD = 0.15
PROJECTED_WORKERS = (8, 36, 100)

_TRIAL_PROCESS = "ray::ImplicitFunc"
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Timed:
    workers: int
    jobs: list[float]
    """The seconds that each training took on its worker."""
    before: float
    """Seconds from the command to its first trial: imports, reading the data and starting Ray."""
    trainings: float
    """Seconds from there until the last result was stored."""
    beside: float
    """CPU seconds that the driver and Ray's other processes used during the trainings."""


class Pinner(threading.Thread):
    """Pins each trial's process to a core of its own, and adds up the CPU time of the search's other processes."""

    def __init__(self, driver: int, cores: Sequence[int]) -> None:
        super().__init__(daemon=True)
        self._driver, self._cores = psutil.Process(driver), cores
        self._pinned: dict[psutil.Process, int] = {}
        self._used: dict[psutil.Process, float] = {}
        self.done = threading.Event()
        self._at_start = self._look()

    @property
    def seconds_beside(self) -> float:
        return sum(used - self._at_start.get(p, 0) for p, used in self._used.items() if p not in self._pinned)

    @property
    def pinned(self) -> int:
        return len(self._pinned)

    def run(self) -> None:
        while not self.done.wait(_SECONDS_BETWEEN_LOOKS):
            self._look()

    def _look(self) -> dict[psutil.Process, float]:
        for process in [self._driver, *self._driver.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                self._used[process] = sum(process.cpu_times()[:2])
                if process not in self._pinned and "".join(process.cmdline()).startswith(_TRIAL_PROCESS):
                    self._pin(process)
        return dict(self._used)

    def _pin(self, process: psutil.Process) -> None:
        taken = {core for other, core in self._pinned.items() if other.is_running()}
        if free := [core for core in self._cores if core not in taken]:
            self._pinned[process] = free[0]
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {free[0]})


def time_search(train: Path, config: Path, out: Path, workers: int) -> Timed:
    """A search on a local Ray with this many one-core workers. The driver and Ray may use any core."""
    cores = sorted(os.sched_getaffinity(0))[:workers]
    if len(cores) < workers or out.exists():
        raise SystemExit(f"This needs {workers} cores, and {out} must not exist yet.")
    command = [sys.executable, str(Path(__file__).parents[1] / "run_search.py"), str(train), "--preset", "compact"]
    variables = {**os.environ, "RAY_ADDRESS": "local", "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": workers, "GPU": 0})}
    launched, lines, pinner = time.time(), [], None
    with subprocess.Popen(
        [*command, "--config", config, "--out", out],
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as driver:
        for line in driver.stderr or ():
            lines.append(line)
            if line.startswith("Training 0/"):
                started, pinner = time.time(), Pinner(driver.pid, cores)
                pinner.start()
            elif pinner and line.startswith("Choosing"):
                pinner.done.set()
    if driver.returncode or pinner is None or pinner.pinned < workers:
        raise SystemExit(f"The search failed, or its workers were not found:\n{''.join(lines)}")
    jobs = stored_jobs(out)
    ended = max(end for end, _ in jobs)
    return Timed(workers, [seconds for _, seconds in jobs], started - launched, ended - started, pinner.seconds_beside)


def stored_jobs(run: Path) -> list[tuple[float, float]]:
    """When each job was stored, and the seconds that it took."""
    markers = run.glob("jobs/*/done.json")
    return [(path.stat().st_mtime, json.loads(path.read_bytes())["log"]["seconds"]) for path in markers]


def write_inputs(data: Path, folder: Path, rows: int | None, seeds: int) -> tuple[Path, Path]:
    atis = read_labelled(data / "atis" / "train.csv", ReadOptions())
    pairs = list(zip(atis.texts, atis.labels, strict=True))
    kept = random.Random(0).sample(pairs, rows) if rows else pairs
    with (folder / "atis.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *kept])
    (folder / "search.toml").write_text(f"seeds = {seeds}\n")
    print(f"`compact` on {len(kept):,} of ATIS's {len(pairs):,} training rows, with {seeds} seed(s)")
    return folder / "atis.csv", folder / "search.toml"


def speedup(train: Path, config: Path, folder: Path) -> None:
    one, two = (time_search(train, config, folder / f"run{workers}", workers) for workers in (1, 2))
    for timed in one, two:
        in_jobs = f"{sum(timed.jobs):.1f} s inside its {len(timed.jobs)} jobs"
        print(f"{timed.workers} worker(s): {timed.trainings:.1f} s from first trial to last result; {in_jobs}")
    print(f"Speed-up: {one.trainings / two.trainings:.2f}x (target: at least {LEAST_SPEEDUP}x)")


def overhead(train: Path, config: Path, out: Path) -> None:
    timed = time_search(train, config, out, workers=2)
    training = sum(timed.jobs)
    parts = {
        "Workers idle before the first trial (imports, data, starting Ray)": timed.workers * timed.before,
        "Workers outside jobs (starting, hand-overs, the idle end)": timed.workers * timed.trainings - training,
        "CPU time of the driver and Ray's processes meanwhile": timed.beside,
    }
    print(f"Inside {len(timed.jobs)} jobs on {timed.workers} workers: {training:.1f} s")
    for name, seconds in parts.items():
        print(f"{name}: {seconds:.1f} s, {seconds / training:.1%}")
    # An upper bound: the last two parts overlap, and the first is not all Ray's.
    print(f"Overhead: at most {sum(parts.values()) / training:.1%} of training (target: at most {MOST_OVERHEAD:.0%})")


def makespan(jobs: Sequence[float], workers: int) -> float:
    """Longest first, each to the worker that is free soonest, as a search hands them out."""
    ends = [0.0] * workers
    for seconds in sorted(jobs, reverse=True):
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def projection(run: Path) -> None:
    report, stored = json.loads((run / "report.json").read_bytes()), stored_jobs(run)
    if any(job["reused"] for job in report["jobs"]) or len(report["jobs"]) != len(stored):
        raise SystemExit(
            f"{run} was resumed, was tuned or had failures. Give a run that trained all its jobs in one go."
        )
    jobs = [seconds for _, seconds in stored]
    trainings = max(end for end, _ in stored) - min(end - seconds for end, seconds in stored)
    rest, longest = report["seconds"] - trainings, max(jobs)
    print(f"Measured: {len(jobs)} jobs of {sum(jobs):.0f} s in all, the longest {longest:.0f} s; {rest:.0f} s besides")
    print("A PROJECTION, not a measurement. It assumes workers as fast as the measured ones, all up at the start,")
    print("free transfers, and that the time besides (starting, choosing, writing, testing) stays as it was.\n")
    print("| Workers | Trainings (s) | Search (s) | Against one worker | Workers busy | Limited by |")
    print("|---|---|---|---|---|---|")
    for workers in PROJECTED_WORKERS:
        span = makespan(jobs, workers)
        limit = "the longest job, which is never split" if span == longest else "the total work"
        limit = "the time besides training" if rest > span else limit
        limit += f"; {workers - len(jobs)} workers get no job" if workers > len(jobs) else ""
        gain, busy = (sum(jobs) + rest) / (span + rest), sum(jobs) / (workers * span)
        print(f"| {workers} | {span:.0f} | {span + rest:.0f} | {gain:.1f}x | {busy:.0%} | {limit} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, rows in ("speedup", 1000), ("overhead", None):
        command = commands.add_parser(name)
        command.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
        command.add_argument("--rows", type=int, default=rows, help="a random sample of this many rows")
        command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--out", type=Path, help="keep the run here, for `projection`")
    commands.add_parser("projection").add_argument("run", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "projection":
        projection(arguments.run)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train, config = write_inputs(arguments.data, folder, arguments.rows, arguments.seeds)
        if arguments.command == "speedup":
            speedup(train, config, folder)
        else:
            overhead(train, config, arguments.out or folder / "run")


if __name__ == "__main__":
    main()
