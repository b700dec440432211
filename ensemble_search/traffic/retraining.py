"""`retrain` in a process of its own. It outlives whoever started it, and anyone can read its progress from the run."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import psutil

from ensemble_search.errors import UserError
from ensemble_search.storage.files import locked, write_whole

_PROCESS, _OUTPUT = ".retraining.json", ".retraining.log"
# SIGTERM stands in for Ctrl-C, which the children of a process in a shell's background ignore.
_COMMAND = "import signal; signal.signal(15, signal.default_int_handler); from ensemble_search.cli import main; main()"
# How the lines of a search begin, what to call each stage, and the part of the bar that it fills.
_STAGES = {
    "Embedding": ("Reading the examples", 0.05, 0.3),
    "Tuning": ("Trying settings", 0.3, 0.5),
    "Training": ("Training", 0.3, 0.85),
    "Choosing": ("Choosing and checking the best model", 0.9, 0.9),
}
_STAGE_LINE = re.compile(rf"^({'|'.join(_STAGES)}) (?:.*?(\d+)/(\d+))?", re.MULTILINE)


class Progress(NamedTuple):
    running: bool = False
    step: str = ""
    share: float | None = None
    """How far it has come, roughly."""
    error: str | None = None
    """Why the last retraining ended without a model."""


def start(run: Path) -> None:
    with locked(run / _PROCESS):
        if _running(run):
            raise UserError("A model is being trained already. Wait for it to end.")
        # Warnings quote the run's texts, so only the owner may read the output.
        with open(run / _OUTPUT, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            command = [sys.executable, "-P", "-c", _COMMAND, "retrain", str(run.absolute())]
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        write_whole(run / _PROCESS, json.dumps([child.pid, psutil.Process(child.pid).create_time()]).encode())
    threading.Thread(target=child.wait, daemon=True).start()


def stop(run: Path) -> None:
    """End it as Ctrl-C would. Its finished jobs are kept."""
    if process := _running(run):
        process.terminate()


def progress(run: Path) -> Progress:
    if not (run / _PROCESS).is_file():
        return Progress()
    running = _running(run)
    output = (run / _OUTPUT).read_text(errors="replace") if (run / _OUTPUT).is_file() else ""
    if running:
        states = [Progress(True, "Starting", 0.02)]
        for stage, done, total in _STAGE_LINE.findall(output):
            step, first, last = _STAGES[stage]
            states.append(Progress(True, step, first + (last - first) * int(done or 0) / max(1, int(total or 1))))
        return max(states, key=lambda state: state.share or 0)
    report = run / "report.json"
    if report.is_file() and report.stat().st_mtime >= (run / _PROCESS).stat().st_mtime:
        return Progress()
    _, failed, reason = f"\n{output}".rpartition("\nError: ")
    stopped = f"It was stopped before its end. Its output is in {run / _OUTPUT}."
    return Progress(error=reason.strip() if failed else stopped)


def _running(run: Path) -> psutil.Process | None:
    """Find the retraining's process. Its time of birth tells it from a later one with the same id."""
    try:
        pid, born = json.loads((run / _PROCESS).read_bytes())
        process = psutil.Process(pid)
        return process if abs(process.create_time() - born) < 2 and process.status() != psutil.STATUS_ZOMBIE else None
    except (OSError, ValueError, psutil.Error):
        return None
