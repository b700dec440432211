"""Settings, as Typer takes them."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.errors import UserError
from ensemble_search.planning.settings import Help, Settings, help_of
from ensemble_search.storage.uri import Uri, locate

Command = Callable[..., None]

_READING = ("text_column", "label_column", "encoding", "multi_label", "language")


def option(shown: Help, name: str = "") -> Any:
    """Make Typer's option for a setting. A switch needs its `name`, or Typer would add an opposite one."""
    if shown.kind is bool:
        return Option(f"--{name.replace('_', '-')}", help=shown.text)
    return Option(metavar=shown.metavar, help=shown.text)


def local_path(out: str) -> Path:
    """Read an `--out` that cannot be a URI."""
    location = locate(out)
    if isinstance(location, Uri):
        raise UserError(f"--out is {location}, but only `run` writes to a URI. Give a local path.")
    return location


def with_flags(command: Command) -> Command:
    """Give a command that `takes` settings a flag for each keyword among them, and an argument for any other."""
    return _set_signature(command, map(_flag, inspect.signature(command).parameters.values()))


def with_reading_flags(command: Command) -> Command:
    """Give a command the flags that say how a labelled file is read, and call it with them as `options`."""

    @wraps(command)
    def call(**given: Any) -> None:
        options = ReadOptions(**{name: given.pop(name) for name in _READING})
        command(options=options, **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    return _set_signature(call, [*own, *(_flag(inspect.signature(Settings).parameters[name]) for name in _READING)])


def with_setting_flags(names: Collection[str]) -> Callable[[Command], Command]:
    """Give a command that takes further keywords the flags of these settings."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
        settings = inspect.signature(Settings).parameters.values()
        return _set_signature(command, [*own, *(_flag(each) for each in settings if each.name in names)])

    return decorate


def _flag(setting: inspect.Parameter) -> inspect.Parameter:
    shown = help_of(setting)
    flag = option(shown, setting.name) if setting.kind is setting.KEYWORD_ONLY else Argument(help=shown.text)
    return setting.replace(annotation=Annotated[shown.kind, flag])


def _set_signature(command: Command, parameters: Iterable[inspect.Parameter]) -> Command:
    signature = inspect.Signature(list(parameters))
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    return command
