"""What a bot knows at one turn of a dialogue, and may send with the user's text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.model.manifest import Manifest
from trainables.arrays import Flags

_YEARS = range(1900, 3000)
_SHOWN_CHARACTERS = 100
_SHOWN_NAMES = 20


@dataclass(frozen=True)
class DialogueState:
    """A state whose names the model knows. Get one from `dialogue_state`."""

    now: datetime | None = None
    """The user's time, which anchors dates. With None, it is the clock's."""
    among: frozenset[str] | None = None
    """The intents that can apply. With None, all can."""
    expect: str | None = None
    """The entity type that the bot has just asked for, with any role: `city` or `city:to`."""
    whole_ranking: bool = False
    """Whether `ranking` is to hold every intent that can apply, and not only the first ten."""


NO_STATE = DialogueState()


def dialogue_state(
    manifest: Manifest,
    *,
    now: str | datetime | None = None,
    among: Iterable[str] | None = None,
    expect: str | None = None,
) -> DialogueState:
    """Check a user's values against the model. Raises UserError for a name or a time that it cannot use."""
    return DialogueState(
        now=None if now is None else _time(now),
        among=None if among is None else _intents(among, manifest),
        expect=None if expect is None else _entity(expect, manifest),
    )


def allowed_intents(states: Sequence[DialogueState], intents: Sequence[str]) -> Flags | None:
    """Mark the intents that each state allows, (states, intents). Return None if no state limits them."""
    limits = {state.among for state in states}
    if limits <= {None}:
        return None
    masks = {among: np.array([among is None or intent in among for intent in intents]) for among in limits}
    return np.array([masks[state.among] for state in states])


def _time(now: object) -> datetime:
    try:
        time = now if isinstance(now, datetime) else datetime.fromisoformat(now)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UserError(f"`now` is {_shown(now)}. Give an ISO 8601 time, such as 2022-03-16T09:30+01:00.") from None
    if time.year not in _YEARS:
        raise UserError(f"`now` is in the year {time.year}. Give a time from {_YEARS[0]} to {_YEARS[-1]}.")
    return time


def _intents(among: object, manifest: Manifest) -> frozenset[str]:
    if isinstance(among, str | bytes) or not isinstance(among, Iterable):
        raise UserError(f"`among` is {_shown(among)}. Give a list of intents, even for one.")
    names, known = list(among), set(manifest.intents)
    if not names:
        raise UserError("`among` is empty. List the intents that can apply, or leave it out to allow all.")
    for name in names:
        if not isinstance(name, str) or name not in known:
            hint = _hint(name, manifest.intents)
            raise UserError(f"`among` has {_shown(name)}, which is not one of the model's intents.{hint}")
    return frozenset(names)


def _entity(expect: object, manifest: Manifest) -> str:
    tagged = manifest.tagging.tags.kinds if manifest.tagging else ()
    kinds = {*manifest.given_types, *(f"{kind.entity}:{kind.role}" for kind in tagged if kind.role)}
    if not kinds:
        raise UserError(f"`expect` is {_shown(expect)}, but the model finds no entities. Leave it out.")
    if not isinstance(expect, str) or expect not in kinds:
        hint = _hint(expect, sorted(kinds))
        raise UserError(f"`expect` is {_shown(expect)}, which is not one of the model's entity types or roles.{hint}")
    return expect


def _hint(name: object, known: Sequence[str]) -> str:
    listed = ", ".join(known[:_SHOWN_NAMES]) + (", ..." if len(known) > _SHOWN_NAMES else "")
    return did_you_mean(str(name)[:_SHOWN_CHARACTERS], known) or f" They are: {listed}."


def _shown(value: object) -> str:
    return repr(value)[:_SHOWN_CHARACTERS]
