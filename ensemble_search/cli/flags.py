"""Settings, as Typer takes them."""

import inspect
from collections.abc import Callable, Collection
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


def with_reading_flags(command: Command) -> Command:
    """Give a command the flags that say how a labelled file is read, and call it with them as `options`."""

    @wraps(command)
    def call(**given: Any) -> None:
        options = ReadOptions(**{name: given.pop(name) for name in _READING})
        command(options=options, **given)

    return with_setting_flags(_READING)(call)


def with_setting_flags(names: Collection[str]) -> Callable[[Command], Command]:
    """Give a command the flags of these settings, in place of its parameter `options`."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
        flags = [_flag(each) for each in inspect.signature(Settings).parameters.values() if each.name in names]
        command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
        return command

    return decorate


def _flag(setting: inspect.Parameter) -> inspect.Parameter:
    shown = help_of(setting)
    flag = option(shown, setting.name) if setting.kind is setting.KEYWORD_ONLY else Argument(help=shown.text)
    return setting.replace(annotation=Annotated[shown.kind, flag])
