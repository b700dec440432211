"""What the user asks of a search. Each field here is a flag of `run` and a keyword of `search`."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, ValidationInfo, field_serializer, field_validator
from pydantic.dataclasses import dataclass

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.labels import normalise_label
from ensemble_search.data.memory import InMemory, Origin, given, given_several, origin
from ensemble_search.errors import UserError
from ensemble_search.values.forms import BUILTIN_KINDS, BuiltinKind

StrPath = str | os.PathLike[str]
Data = StrPath | InMemory | Any
"""A path, or rows in memory, which are kept as `InMemory`."""


class Help(NamedTuple):
    """How `--help` shows a setting, and the type that the command line reads it as."""

    metavar: str
    text: str
    kind: Any = str
    recorded: bool = True
    """Whether a run and its report keep it. They keep no path."""


DATA = Help("DATA", "A labelled file, a folder of splits, a Rasa folder, an export, or a public data set's name.")
ADDRESS = Help("RAY_ADDRESS", "The Ray cluster to use, as HOST:PORT.", recorded=False)
OUT = Help("RUN", "The run's folder, or a URI such as s3://BUCKET/RUN. Default: runs/NAME.", recorded=False)
TEXT_COLUMN = Help("C", "The column that holds the utterances.", recorded=False)
LABEL_COLUMN = Help("C", "The column that holds the intents.", recorded=False)
ENCODING = Help("E", "The files' encoding, such as gbk or cp1252.", recorded=False)
MULTI_LABEL = Help("", "A row has any number of intents.", bool)
LANGUAGE = Help("CODE,...", "The traffic's languages, and those to read of an export: en,fr,zh.", recorded=False)
MLFLOW = Help("URI", "Log the trials and the result to this MLflow server or store.", recorded=False)
TEACHER_CALLS = Help("N", "The most calls to it for one set of logs. Default: 1000.", int, recorded=False)

RETRAIN_FLAGS = ("add", "unlabelled", "teacher", "teacher_model", "teacher_calls", "address")
"""The settings that `retrain` takes. It repeats the others."""

_RECORDED_AT_DEFAULTS = {"preset", "members", "seed", "time_limit", "oos_label", "reject_rate"}


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))
class Settings:
    data: Annotated[Data | None, Help("DATA", f"{DATA.text} Default: the built-in sample.", recorded=False)] = None
    _: KW_ONLY
    test: Annotated[Data | None, Help("FILE", "Rows to score once, at the end.", Path)] = None
    validation: Annotated[Data | None, Help("FILE", "Rows to choose the winner on.", Path)] = None
    out: Annotated[StrPath | None, OUT] = None
    preset: Annotated[str | None, Help("NAME", "compact, paper, fast (the default) or best.")] = None
    config: Annotated[StrPath | None, Help("FILE.toml", "Further settings.", Path)] = None
    members: Annotated[
        Sequence[str] | str | None, Field(min_length=1), Help("NAME,...", "Train these, not the preset's pool.")
    ] = None
    seed: Annotated[int, Field(ge=0, lt=2**31), Help("N", "Decides the splits and the initial weights.", int)] = 0
    metric: Annotated[
        Literal["accuracy", "macro-f1", "log-loss"] | None,
        Help("accuracy|macro-f1|log-loss", "What tuning and selection aim at, and the headline shows."),
    ] = None
    trials: Annotated[
        int | None, Field(ge=0, le=10_000), Help("N", "Try this many other settings for each architecture.", int)
    ] = None
    time_limit: Annotated[float | None, Field(gt=0), Help("SECONDS", "Return the best model by then.", float)] = None
    address: Annotated[str | None, ADDRESS] = None
    device: Annotated[Literal["auto", "cpu"], Help("auto|cpu", "With cpu, no GPU is used or started.")] = "auto"
    factors: Annotated[StrPath | None, Help("FILE", "Each intent's topic, predicate and object.", Path)] = None
    oos_label: Annotated[str | None, Field(min_length=1), Help("LABEL", "The label of out-of-scope rows.")] = None
    reject_rate: Annotated[
        float | None, Field(ge=0, lt=1), Help("R", "The share of in-scope texts to reject.", float)
    ] = None
    no_entities: Annotated[bool, Help("", "Train no tagger, though the data has entities.", bool)] = False
    builtin: Annotated[
        Sequence[str] | str | None, Help("KINDS", f"Find these with no examples: {','.join(BUILTIN_KINDS)}, or all.")
    ] = None
    add: Annotated[
        Sequence[Data] | Data | None, Help("FILE", "More labelled rows, or corrections. Repeatable.", list[str])
    ] = None
    unlabelled: Annotated[Data | None, Help("FILE", "Texts from real traffic, without labels.")] = None
    descriptions: Annotated[Data | None, Help("FILE", "The columns intent and description.", Path)] = None
    teacher: Annotated[str | None, Help("URL", "An LLM that labels the --unlabelled texts.", recorded=False)] = None
    teacher_model: Annotated[str | None, Field(min_length=1), Help("NAME", "Its model.", recorded=False)] = None
    teacher_calls: Annotated[int | None, Field(gt=0), TEACHER_CALLS] = None
    text_column: Annotated[str | None, TEXT_COLUMN] = None
    label_column: Annotated[str | None, LABEL_COLUMN] = None
    encoding: Annotated[str | None, ENCODING] = None
    multi_label: Annotated[bool, MULTI_LABEL] = False
    language: Annotated[str | None, LANGUAGE] = None
    mlflow: Annotated[str | None, Field(min_length=1), MLFLOW] = None

    @field_validator("data", "test", "validation", "add", "unlabelled", "descriptions", mode="before")
    @classmethod
    def _wrap_rows_in_memory(cls, value: Any, info: ValidationInfo) -> Any:
        return (given_several if info.field_name == "add" else given)(value, str(info.field_name))

    @field_serializer("add", "unlabelled")
    def _names_of_rows(self, value: Any) -> Any:
        return list(map(str, value)) if isinstance(value, list) else str(value)

    @field_validator("members", mode="before")
    @classmethod
    def _split_member_names(cls, members: Any) -> Any:
        members = members.split(",") if isinstance(members, str) else members
        return None if members is None else [name.strip().lower() for name in members if name.strip()]

    @field_validator("language", mode="before")
    @classmethod
    def _join_language_codes(cls, codes: Any) -> Any:
        return ",".join(map(str, codes)) if isinstance(codes, list | tuple) else codes

    @field_validator("builtin")
    @classmethod
    def _split_kinds(cls, kinds: Sequence[str] | str | None) -> list[str] | None:
        names = [name.strip().lower() for name in (kinds.split(",") if isinstance(kinds, str) else kinds or ())]
        if unknown := [name for name in names if name not in (*BUILTIN_KINDS, "all")]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(BUILTIN_KINDS)} or all")
        return names or None

    @field_validator("oos_label", mode="before")
    @classmethod
    def _normalise_oos_label(cls, label: Any) -> Any:
        return None if label is None else normalise_label(str(label))

    @property
    def added_files(self) -> list[Origin]:
        if self.add is None:
            return []
        added: list[Any] = self.add if isinstance(self.add, list) else [self.add]
        return list(map(origin, added))

    @property
    def builtin_kinds(self) -> tuple[BuiltinKind, ...]:
        return tuple(kind for kind in BUILTIN_KINDS if not {kind, "all"}.isdisjoint(self.builtin or ()))

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(
            self.text_column, self.label_column, self.encoding, self.multi_label, self.language, self.oos_label
        )

    def recorded(self) -> dict[str, Any]:
        """Give the settings that a run and its report keep: a fixed few, and others that are set. None is a path."""
        names = set(_RECORDED_AT_DEFAULTS)
        for name, parameter in inspect.signature(type(self)).parameters.items():
            shown = help_of(parameter)
            if shown.recorded and shown.kind is not Path and getattr(self, name) != parameter.default:
                names.add(name)
        return TypeAdapter(Settings).dump_python(self, mode="json", include=names)


def checked(kind: Callable[..., Settings], given: Mapping[str, Any]) -> Settings:
    """Make settings, and describe any mistake in them by its flag."""
    try:
        return kind(**given)
    except ValidationError as error:
        flags = {f"--{str(each['loc'][0]).replace('_', '-')}": each for each in error.errors()}
        said = (f"{f} is {e['input']!r}. {e['msg'].removeprefix('Value error, ')}." for f, e in flags.items())
        raise UserError("\n".join(said)) from error


def without_secrets(uri: str) -> str:
    """Drop a URI's user, password and query, even where a password has characters that need escaping."""
    return re.sub(r"[?;#].*", "", re.sub(r"^([\w+]+://)?.*@", r"\1", uri, flags=re.DOTALL), flags=re.DOTALL)


def help_of(parameter: inspect.Parameter) -> Help:
    return next(each for each in parameter.annotation.__metadata__ if isinstance(each, Help))
