"""What to label next, a card at a time: `review`'s picks and groups, and labels that a person should check."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock, Thread
from typing import Literal, NamedTuple

from ensemble_search.data import limits
from ensemble_search.data.dataset import Pick, ReadOptions
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.logs import Logs, count_texts
from ensemble_search.data.messages import counted
from ensemble_search.data.picks import UNCHECKED
from ensemble_search.data.sources import read_texts
from ensemble_search.errors import UserError
from ensemble_search.evaluation.rows import is_multi_label
from ensemble_search.model.classifier import Classifier, load_model
from ensemble_search.model.folder import find_model
from ensemble_search.model.prediction import Prediction
from ensemble_search.run import labels, messages
from ensemble_search.traffic.examples import Examples, typed
from ensemble_search.traffic.review import review
from ensemble_search.traffic.suggestions import Suggestions
from ensemble_search.traffic.workspace import Workspace
from trainables.spans import Span, Spans
from trainables.text import normalise

Queue = Literal["messages", "groups", "llm", "feedback", "suspects"]

# How many of the log's texts to pick among, and how many to pick: at once, and then in the background.
_QUICK, _THOROUGH = (300, 60), (5000, 300)
_FRESH_SECONDS, _HELD_SECONDS = 3600, 120
_MOST_ON_CARD, _MOST_TAUGHT = 10, 200
_STORED_AT_ONCE = 20_000


class Message(NamedTuple):
    text: str
    pick: Pick
    times: int = 1
    """How often it was logged."""


class Option(NamedTuple):
    intent: str
    share: float
    description: str


@dataclass(frozen=True)
class Card:
    """Messages that are to get one label."""

    messages: Sequence[Message]
    entities: Sequence[Spans]
    """Each message's: those that it has been given, or else the model's."""
    options: Sequence[Option]
    """Every intent, the suggested ones first."""
    current: tuple[str, ...]
    """The intents that it has been given, if any."""
    several: bool
    entity_types: Sequence[str]


@dataclass(frozen=True)
class _Picks:
    """Messages by their normalised texts."""

    model: str
    time: float
    messages: dict[str, Message]
    groups: list[dict[str, Message]]
    whole_log: int | None
    """If they are all that the log had left to label, its length then."""


class Inbox:
    """Deals out a run's cards. Threads may share it, and two people are not shown the same message at once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._run, self._lock = workspace, workspace.run, Lock()
        self._picking = Lock()  # one thorough pick at a time, since each takes a core and a copy of the model
        self._examples: Examples | None = None
        self._suggestions: Suggestions | None = None
        self._picks: _Picks | None = None
        self._uploaded: Sequence[str] = ()  # the next picks are made among these, which a long log would drown
        self._held: dict[str, tuple[float, list[Message]]] = {}

    def prepare(self) -> None:
        """Do the slow part of the first card ahead of it. Raises UserError if the run's rows cannot be read."""
        self._workspace.examples()
        if self._workspace.has_model:
            self.next("messages", "")
            self._held.clear()

    def add_file(self, path: Path) -> str:
        """Keep a file's texts among the logged messages, though not as traffic, and say what was done."""
        rows, now = read_texts(path, ReadOptions()), time.time()
        texts = list(islice(filter(str.strip, rows.texts()), limits.MAX_ROWS + 1))
        if not texts:
            raise UserError(f"{path.name} has no messages. Give one on each line, or a table with a column named text.")
        if len(texts) > limits.MAX_ROWS:
            raise limits.exceeded(path.name, limits.MAX_ROWS, "messages")
        for start in range(0, len(texts), _STORED_AT_ONCE):
            some = texts[start : start + _STORED_AT_ONCE]
            messages.append(self._run, [messages.Message(now, "", text, None, source="file") for text in some])
        self._uploaded = random.Random(0).sample(texts, min(len(texts), _STORED_AT_ONCE))
        self.refresh(pick_again=True)
        return " ".join([f"Added {counted(len(texts), 'message')}.", *rows.warnings[:3]])

    def refresh(self, *, pick_again: bool = False) -> None:
        """Read the examples again. Until then, only the labels that are added are followed."""
        with self._lock:
            self._examples = None
            if pick_again or (self._picks and time.monotonic() - self._picks.time > _FRESH_SECONDS):
                self._picks = None

    def next(
        self, queue: Queue, person: str, passed: Iterable[str] = (), again: Sequence[Message] = ()
    ) -> tuple[Card | None, dict[str, int]]:
        """Give a queue's next card, or one for messages that are wanted `again`, and each queue's length."""
        with self._lock:
            examples, fresh = self._read()
            now = time.monotonic()
            self._held = {who: held for who, held in self._held.items() if who != person and held[0] > now}
            held = (each.text for _, shown in self._held.values() for each in shown)
            closed = {*fresh, *map(normalise, [*passed, *held])}
            queues = {name: [key for key in keys if key not in closed] for name, keys in examples.to_check.items()}
            picked = self._picked(examples, closed | examples.labelled, refill=queue == "messages")
            if queue in picked:
                following = next(iter(picked[queue]), [])
            else:
                following = [Message(examples.by_text[key].text, "correction") for key in queues[queue][:1]]
            shown = list(again or following)[:_MOST_ON_CARD]
            self._held[person] = now + _HELD_SECONDS, shown
            card = self._card(shown, examples, fresh) if shown else None
            return card, {name: len(cards) for name, cards in (picked | queues).items()}

    def card_of(self, text: str) -> Card:
        """Make the card on which any one text is corrected."""
        with self._lock:
            return self._card([Message(text, "correction")], self._workspace.examples(), {})

    def _read(self) -> tuple[Examples, dict[str, labels.Label]]:
        """Give the examples as they were last read, and the labels that people have given since."""
        if self._examples is not None:
            last = max((each.id for each in self._examples.history.entries[-1:]), default=0)
            since = labels.history(self._run, after=last)
            if all(isinstance(each.edit, labels.Label) for each in since.entries):
                return self._examples, since.owners_labels
        self._examples = self._workspace.examples()
        return self._examples, {}

    def _picked(self, examples: Examples, closed: set[str], refill: bool) -> dict[str, list[list[Message]]]:
        """Give the cards of the messages and groups that are still open. With `refill`, pick more once none is."""
        run, picks, latest = self._run, self._picks, self._workspace.latest()
        is_spent = refill and picks and picks.messages.keys() <= closed and picks.whole_log != messages.count(run)
        if picks is None or picks.model != latest.manifest.id or is_spent:
            pick = partial(_pick, run, self._uploaded, closed, examples.without_example)
            self._uploaded = ()
            picks = self._picks = pick(latest, *_QUICK)
            Thread(target=self._pick_thoroughly, args=(picks, pick), daemon=True).start()
        groups = ([each for key, each in group.items() if key not in closed] for group in picks.groups)
        return {
            "messages": [[each] for key, each in picks.messages.items() if key not in closed],
            "groups": [group for group in groups if len(group) > 1],
        }

    def _pick_thoroughly(self, quick: _Picks, pick: Callable[[Classifier, int, int], _Picks]) -> None:
        """Replace the quick picks with ones from a larger sample. A copy of the model makes them, so no card waits."""
        picks = quick
        with self._picking:
            if quick.whole_log is None and self._picks is quick:
                picks = pick(load_model(find_model(self._run)), *_THOROUGH)
                with self._lock:
                    self._picks = picks if self._picks is quick else self._picks
        if picked := {each.text: each.pick for each in (quick.messages | picks.messages).values()}:
            messages.remember_picks(self._run, picked)

    def _card(self, shown: Sequence[Message], examples: Examples, fresh: dict[str, labels.Label]) -> Card:
        """Make the card for these messages. Among its intents, one that the text already has comes first."""
        classifier, texts = self._workspace.latest(), [each.text for each in shown]
        if self._suggestions is None or self._suggestions.classifier is not classifier:
            self._suggestions = Suggestions(classifier)
        given = labels.History(examples.history.entries[-_MOST_TAUGHT:]).owners_labels | fresh
        taught = {each.text: each.intents or () for each in islice(reversed(given.values()), _MOST_TAUGHT)}
        scores: defaultdict[str, float] = defaultdict(float)
        for name, score in self._suggestions.scores(texts, taught).items():
            scores[examples.present_name(name)] += score
        # The model has learned a doubted label, so only the members that never saw it can offer another.
        scores |= examples.doubts.get(normalise(texts[0]), {})
        known = examples.by_text.get(normalise(texts[0])) if len(texts) == 1 else None
        current = known.intents if known else ()
        intents = {name: "" for each in fresh.values() for name in each.intents or ()} | examples.descriptions
        options = [Option(name, scores[name], text) for name, text in (intents | {OUT_OF_SCOPE_LABEL: ""}).items()]
        options.sort(key=lambda each: (each.intent not in current, -each.share))

        types = {*examples.entity_types, *(typed(span) for each in fresh.values() for span in each.entities or ())}
        entities = [_spans(prediction, types) for prediction in self._suggestions.predictions(texts)]
        if known and known.text == texts[0] and (known.entities or known.pick not in UNCHECKED):
            entities = [known.entities]
        several = is_multi_label(classifier.manifest.policy.objective)
        return Card(shown, entities, options, current, several, sorted(types))


def _pick(
    run: Path,
    uploaded: Sequence[str],
    closed: set[str],
    without_example: set[str],
    classifier: Classifier,
    among: int,
    count: int,
) -> _Picks:
    """Pick among the texts that were just uploaded, if any of them is open, and else among the log's."""
    messages.expire(run)
    logged = messages.count(run)
    if not logged:
        return _Picks(classifier.manifest.id, time.monotonic(), {}, [], logged)
    from_file = any(normalise(text) not in closed for text in uploaded)
    sample: Callable[[int], Logs] = partial(count_texts, uploaded) if from_file else partial(messages.sample, run)
    logs = sample(among)
    # The commonest texts are the first to be labelled, so a small sample may have few others.
    while logs.sampled and sum(normalise(text) not in closed for text in logs.texts) < count and among < 10**5:
        logs = sample(among := 2 * among)
    reviewed = review(classifier, logs, count, closed, without_example=without_example)
    picked = {normalise(row.text): Message(row.text, row.pick, row.count) for row in reviewed.rows}
    groups = [
        {normalise(logs.texts[row]): Message(logs.texts[row], "hard", logs.counts[row]) for row in group.rows}
        for group in reviewed.groups
    ]
    groups = [{key: picked.get(key, each) for key, each in group.items()} for group in groups]
    is_all = not (from_file or logs.sampled) and len(picked) < count
    return _Picks(classifier.manifest.id, time.monotonic(), picked, groups, logged if is_all else None)


def _spans(prediction: Prediction, types: set[str]) -> Spans:
    """Give a prediction's entities of these types. The built-in kinds need no examples, and so are not among them."""
    return tuple(
        Span(each["start"], each["end"], each["entity"], each.get("role"), each.get("group"), each["value"])
        for each in prediction.get("entities", [])
        if each["entity"] in types
    )
