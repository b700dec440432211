"""The one error that a user is expected to see."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake that the user can fix. The message says where, what was found and what to do."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
