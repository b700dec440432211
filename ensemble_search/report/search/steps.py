"""What to do after a search, each step with a command that can be pasted."""

import os
import shlex
import sys
from dataclasses import dataclass, fields, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ensemble_search.data.memory import InMemory
from ensemble_search.evaluation.search.figures import Report
from ensemble_search.planning.presets import PRESETS
from ensemble_search.planning.settings import Settings, without_secrets
from ensemble_search.storage.uri import Location, Uri

_LOGS, _TRAFFIC = "logs.txt", "traffic.csv"


@dataclass(frozen=True)
class Commands:
    """Commands about one run, with its paths as the user gave them."""

    settings: Settings
    folder: Location

    def on_run(self, command: str, *arguments: str) -> str:
        """Write the command line of a subcommand that takes this run's folder first."""
        return _command_line(command, _path(self.folder), *arguments)

    def search_adding(self, file: str) -> str:
        """Write the command that trains again with one more file. A run at a URI needs its whole search again."""
        if not isinstance(self.folder, Uri):
            return self.on_run("retrain", "--add", file)
        settings, options = self.settings, self._given_options()
        if any(isinstance(each, InMemory) for each in vars(settings).values()):
            keywords = [f"{name}={_in_python(value)}" for name, value in options.items()]
            return f"search({', '.join([_in_python(settings.data), *keywords])}, add={file!r})"
        words = [_path(settings.data)] if isinstance(settings.data, str | os.PathLike) else []
        for name, value in options.items():
            words.append("--" + name.replace("_", "-"))
            if value is not True:
                words.append(",".join(value) if name == "members" else str(value))
        return _command_line("run", *words, "--add", file)

    def calibrate(self, *flags: str) -> str:
        """Write the command line that calibrates the run's model on labelled traffic."""
        oos = ["--oos-label", self.settings.oos_label] if self.settings.oos_label else []
        out = "calibrated" if isinstance(self.folder, Uri) else str(self.folder / "calibrated")
        return self.on_run("calibrate", _TRAFFIC, "--out", out, *oos, *flags)

    def unused(self, name: str) -> str:
        """Number a file name that is taken here, as by last week's labels."""
        first = Path(name)
        names = (name if number == 1 else f"{first.stem}-{number}{first.suffix}" for number in count(1))
        return next(each for each in names if not Path(each).exists())

    @property
    def logs(self) -> str | None:
        """The file of `--unlabelled`, if that was a file."""
        return _path(logs) if isinstance(logs := self.settings.unlabelled, str | os.PathLike) else None

    def _given_options(self) -> dict[str, Any]:
        """Return the settings that are not defaults, but for the labelled files and any URI that holds a secret."""
        settings = replace(self.settings, out=str(self.folder))
        preset = PRESETS.get(settings.preset or "")
        options = {}
        for field in fields(settings):
            value = getattr(settings, field.name)
            default = preset.time_limit if preset and field.name == "time_limit" else field.default
            if field.name in ("data", "add") or value in (None, default):
                continue
            if field.name != "mlflow" or without_secrets(value) == value:
                options[field.name] = value
        return options


class NextStep(NamedTuple):
    title: str
    why: str
    command: str


def next_steps(report: Report, commands: Commands) -> list[NextStep]:
    serve, *rest = loop_steps(commands, report.select.has_choice)
    if report.handed_on and report.headline.is_shown:
        texts = "real messages" if report.traffic else "texts like your examples, and more of real ones,"
        share = f"{report.handed_on.value:.0%} of {texts}"
        serve = serve._replace(why=f"{serve.why} With --fallback, about {share} would be handed on to an LLM.")
    return [serve, *rest]


def loop_steps(commands: Commands, has_choice: bool = True) -> list[NextStep]:
    """List the weekly loop: serve, label, retrain and promote. A run at a URI has no log and no releases."""
    folder, file = commands.folder, commands.unused("review.csv" if has_choice else "more.jsonl")
    if isinstance(folder, Uri):
        logs = [commands.logs or _LOGS]
        serve = NextStep("Serve it", "Keep the texts that users send.", commands.on_run("serve"))
        release = NextStep(
            "Check that it got better",
            "A search keeps the model that it replaces. Read what got worse.",
            _command_line("compare", _path(folder / "previous"), _path(folder), _TRAFFIC),
        )
    else:
        logs = [commands.logs] if commands.logs else []
        why = "With --log, the run keeps the texts that users send, for 30 days."
        serve = NextStep("Serve it", why, commands.on_run("serve", "--log"))
        release = NextStep(
            "Check it and go live",
            "A worse model is refused. The server follows by itself, and `rollback` goes back.",
            commands.on_run("promote"),
        )
    if not has_choice:
        why = f"Mark the entities in texts that it gets wrong, and save them as {file}."
        return [serve, NextStep("Train on more examples", why, commands.search_adding(file)), release]
    review = NextStep(
        "Pick texts to label",
        f"This finds those that it would learn most from. Fill in the label column of {file} in a spreadsheet.",
        commands.on_run("review", *logs, "--out", file),
    )
    why = "The run keeps them. New intents are welcome, and a text that is already in the data has its label corrected."
    return [serve, review, NextStep("Train with your labels", why, commands.search_adding(file)), release]


def after_the_steps(commands: Commands) -> str:
    """Say how to go on or, for a run at a URI, which files the user must supply."""
    if isinstance(commands.folder, Uri):
        logs = "" if commands.logs else f"{_LOGS} (users' texts, one a line) and "
        return (
            f"You supply {logs}{_TRAFFIC} (labelled texts, never trained on). Only a local run has --log and promote."
        )
    return "Repeat from step 2 every week, or do it all in a browser with `ui`. `status` shows where the run stands."


def _command_line(*words: str) -> str:
    return shlex.join([_program(), *words])


def _in_python(value: object) -> str:
    """Write a value as Python. Rows that were given in memory go by the name of their argument."""
    if isinstance(value, InMemory):
        return value.argument
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _path(path: str | os.PathLike[str] | Uri) -> str:
    """Write a path so that it is not taken for a flag."""
    text = str(path) if isinstance(path, Uri) else os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _program() -> str:
    """Find how to call this program from here: a virtual environment's scripts may not be on the path."""
    scripts = Path(sys.executable).parent
    if str(scripts) in os.get_exec_path() or not (scripts / "ensemble-search").exists():
        return "ensemble-search"
    near = scripts.relative_to(Path.cwd()) if scripts.is_relative_to(Path.cwd()) else scripts
    return str(near / "ensemble-search")
