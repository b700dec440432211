"""Running a command, and counting the CPU time and memory of all the processes that it starts."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from csv import writer
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from trainables.encoders import hub

_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    """The largest sum of proportional set sizes, so that shared memory counts once."""
    output: str


def measured(command: Sequence[object], log: Path, memory: bool = False) -> Usage:
    """Ray's processes are not all waited for, so they are sampled; each may lose its last quarter second."""
    started, cpu, peak = time.monotonic(), dict[psutil.Process, float](), 0
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8") as file:
        process = psutil.Popen([str(part) for part in command], stdout=file, stderr=subprocess.STDOUT)
        while process.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error):
                for each in [psutil.Process(process.pid), *process.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        cpu[each] = sum(each.cpu_times()[:2])
                        total += each.memory_full_info().pss if memory else 0
            peak = max(peak, total)
            time.sleep(_SECONDS_BETWEEN_LOOKS * (4 if memory else 1))
    if process.returncode:
        raise SystemExit(f"{command[0]} failed; see {log}")
    return Usage(time.monotonic() - started, sum(cpu.values()), peak, log.read_text(encoding="utf-8"))


def product_command(*arguments: object) -> list[str]:
    """Build an `ensemble-search` command line for this interpreter."""
    return [sys.executable, "-c", "from ensemble_search.cli import main; main()", *map(str, arguments)]


def searched(out: Path, *arguments: object, memory: bool = False) -> tuple[dict[str, Any], Usage]:
    """Run a search, and give its report."""
    command = [sys.executable, Path(__file__).parents[1] / "run_search.py", *arguments, "--out", out]
    usage = measured(command, out.with_name(f"{out.name}.log"), memory)
    return json.loads((out / "report.json").read_bytes()), usage


def peer_result(command: Sequence[object], log: Path) -> dict[str, Any]:
    """The line of JSON that another tool's script prints."""
    lines = measured(command, log).output.splitlines()
    return json.loads(next(line for line in reversed(lines) if line.startswith('{"peer"')))


def write_rows(path: Path, rows: Iterable[tuple[str, str]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer(file).writerows([("text", "label"), *rows])
    return path


def preparing_in(folder: Path) -> Callable[[str], Path]:
    """Make a `locate` for `Encoders`, which prepares each encoder in this folder when it is first used."""

    def locate(name: str) -> Path:
        if not (folder / name).exists():
            hub.prepare(name, folder / name)
        return folder / name

    return locate
