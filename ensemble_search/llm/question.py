"""What an LLM is asked, and how asking can fail."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

MOST_OPTIONS = 249
"""With "none", 250: OpenAI limits the total length of a longer list of answers, and /v1/systemone takes 255."""


@dataclass(frozen=True)
class Option:
    intent: str
    description: str = ""
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Question:
    """A message, and the shortlist of intents that it may have."""

    text: str
    options: tuple[Option, ...]
    """The likeliest first, since only the first `MOST_OPTIONS` are sent."""

    @cached_property
    def answers(self) -> dict[str, Option | None]:
        """Each answer that the LLM may give, and its option. The last is "none", which has no option."""
        answers: dict[str, Option | None] = {option.intent: option for option in self.options[:MOST_OPTIONS]}
        none = "none"
        while none in map(str.casefold, answers):
            none += " of these"
        return answers | {none: None}

    def intent_of(self, answer: object) -> str | None:
        """Return the intent that an answer names, or None for "none". Some servers change an answer's case."""
        alike = [name for name in self.answers if isinstance(answer, str) and name.casefold() == answer.casefold()]
        names = [name for name in alike if name == answer] or alike
        if len(names) != 1:
            raise LlmError("no_answer", "Its answer was not on the shortlist.")
        option = self.answers[names[0]]
        return option.intent if option else None


class LlmError(Exception):
    """A call that gave no answer. Its message never holds the key or a user's text."""

    def __init__(self, reason: Literal["timeout", "error", "no_answer"], message: str, lasting: bool = False) -> None:
        """A `lasting` error, such as a wrong key, would meet every other call too."""
        super().__init__(message)
        self.reason = reason
        self.lasting = lasting
