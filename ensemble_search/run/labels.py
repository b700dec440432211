"""What people and LLMs have said about a run's texts and intents: edits, in batches, each of which can be undone."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field, TypeAdapter

from ensemble_search.data import limits
from ensemble_search.data.dataset import Description, Pick
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, normalise_label
from ensemble_search.data.messages import quote
from ensemble_search.data.picks import UNCHECKED
from ensemble_search.data.spans import cleaned_spans
from ensemble_search.errors import UserError
from ensemble_search.model.entities.kinds import Values
from ensemble_search.run.database import PATIENCE_SECONDS, fact, reading, set_fact, writing
from trainables.entity_lists.entity_list import EntityList
from trainables.spans import Spans
from trainables.text import clean, normalise
from trainables.value import Frozen

BatchKind = Literal["file", "sitting", "feedback", "llm", "relabel"]
_MOST_FEEDBACK_MEGABYTES = 20


class Label(NamedTuple):
    text: str
    intents: tuple[str, ...] | None
    """`(OUT_OF_SCOPE_LABEL,)` is out of scope, `()` is no intent of several, and None says nothing of them."""
    pick: Pick
    entities: Spans | None = None
    """None says nothing of them, and `()` that the text has none."""
    line: int = 0
    template: str = ""


class Deletion(NamedTuple):
    """Takes a text out of the rows, DATA's too, until a person labels it again."""

    text: str


class Rename(NamedTuple):
    old: str
    new: str


Edit = Label | Deletion | Rename | Description | EntityList | Values
_EDIT_READERS = {kind.__name__: TypeAdapter(kind) for kind in get_args(Edit)}


class Batch(Frozen):
    """Edits that were given together, as `status --json` lists them."""

    id: int = Field(serialization_alias="batch")
    date: datetime
    kind: BatchKind
    name: str
    labels: int
    """How many of its edits are not undone."""
    forgotten: bool
    other_data: str | None
    """Set if it was given for another DATA than the run's present one, and so is not used."""
    digest: str | None = Field(exclude=True)
    """The hash of a file's rows."""


class Entry(NamedTuple):
    """A stored edit."""

    id: int
    batch: int
    time: float
    """In seconds since 1970, like every time in the database."""
    edit: Edit


@dataclass(frozen=True)
class History:
    """The edits that are in force, the oldest first."""

    entries: Sequence[Entry] = ()
    batch_names: Mapping[int, str] = field(default_factory=dict)
    logged_since: float | None = None
    """If any label's text is only kept as long as the log, the time of the oldest."""

    @cached_property
    def renames(self) -> dict[str, str]:
        """Map each former intent to its present name, which may be `OUT_OF_SCOPE_LABEL`."""
        names: dict[str, str] = {}
        for *_, edit in self.entries:
            if isinstance(edit, Rename):
                names = {old: edit.new if new == edit.old else new for old, new in names.items()}
                names[edit.old] = edit.new
        return {old: new for old, new in names.items() if old != new}

    @cached_property
    def labels(self) -> dict[str, tuple[Label, str]]:
        """Give each normalised text the last of its most trusted labels, and the name of that label's batch."""
        found: dict[str, tuple[Label, str]] = {}
        for _, batch, _, edit in self.entries:
            if isinstance(edit, Deletion):
                found.pop(normalise(edit.text), None)
            elif isinstance(edit, Label) and edit.intents is not None:
                earlier = found.get(key := normalise(edit.text))
                if earlier is None or rank(edit.pick) >= rank(earlier[0].pick):
                    found[key] = edit, self.batch_names.get(batch, "")
        return found

    @property
    def owners_labels(self) -> dict[str, Label]:
        """Those of the `labels` that come from neither feedback nor an LLM."""
        return {key: label for key, (label, _) in self.labels.items() if label.pick not in UNCHECKED}


class FileBatch(NamedTuple):
    """A file's edits, before they are stored."""

    name: str
    digest: str
    edits: Sequence[Edit]


@dataclass(frozen=True)
class Memory:
    """All that a search needs of a run's labels."""

    history: History = field(default_factory=History)
    batches: Sequence[Batch] = ()
    picks: Mapping[bytes, Pick] = field(default_factory=dict)
    """How `review` picked texts, by their hashes."""

    @classmethod
    def of(cls, run: Path, data: str | None = None) -> Self:
        with reading(run) as db:
            picks = dict(db.execute("SELECT hash, pick FROM picks"))
        return cls(history(run, data), batches(run, data), picks)

    def file(self, digest: str) -> tuple[Batch | None, int]:
        """Find the batch that holds a file's rows, and the id of its last edit in force."""
        found = next((each for each in self.batches if each.digest == digest and not each.other_data), None)
        return found, self._last_edits.get(found.id, 0) if found else 0

    def last_edit_of(self, name: str) -> int:
        """Give the id of the last edit in force from any file of this name."""
        return max((self._last_edits.get(each.id, 0) for each in self.batches if each.name == name), default=0)

    @cached_property
    def _last_edits(self) -> dict[int, int]:
        return {each.batch: each.id for each in self.history.entries}


def rank(pick: Pick) -> int:
    """Order labels by trust: a person's, feedback, an LLM's. A label replaces an earlier one of no higher rank."""
    return {"description": 0, "llm": 1, "feedback": 2}.get(pick, 3)


def add(
    run: Path, edits: Iterable[Edit], kind: BatchKind, name: str = "", patience: float = PATIENCE_SECONDS
) -> list[int]:
    """Store edits, all or none, and give their ids. They join the batch of this kind and name, by default today's."""
    checked = list(map(_checked, edits))
    with writing(run, patience) as db:
        if kind == "feedback":
            _require_room_for_feedback(db)
        return insert(db, open_batch(db, kind, name), checked) if checked else []


def set_data(db: sqlite3.Connection, data: str | None) -> None:
    """Say which DATA later batches belong to. It also gets those that were given before the run knew of any."""
    set_fact(db, "data", data)
    db.execute("UPDATE batches SET data = ? WHERE data IS NULL", [data])
    _count_change(db)


def add_files(db: sqlite3.Connection, files: Iterable[FileBatch]) -> None:
    for name, digest, edits in files:
        if edits:
            insert(db, open_batch(db, "file", name, digest), edits)


def undo(run: Path, ids: Collection[int]) -> None:
    """Take back single edits."""
    with writing(run) as db:
        db.executemany("UPDATE edits SET undone = 1 WHERE id = ?", [[each] for each in ids])
        _count_change(db)


def forget(run: Path, batch: int, *, forgotten: bool = True) -> None:
    """Take back a batch. With `forgotten=False`, bring it back, even if it was given for another DATA."""
    with writing(run) as db:
        if not db.execute("UPDATE batches SET forgotten = ? WHERE id = ?", [forgotten, batch]).rowcount:
            raise UserError(f"{run} has no batch {batch}. `ensemble-search status` lists its batches.")
        if not forgotten:
            db.execute("UPDATE batches SET data = ? WHERE id = ?", [fact(db, "data"), batch])
        _count_change(db)


def revision(run: Path) -> int:
    """Give a number that changes whenever the run's rows may have."""
    with reading(run) as db:
        return int(fact(db, "revision") or 0)


@contextmanager
def training_on_edits(run: Path) -> Iterator[None]:
    """If the block ends well, note that the latest model has learned the edits that were in force at its start."""
    used = [each.id for each in history(run).entries]
    yield
    with writing(run) as db:
        set_fact(db, "trained", used)


def untrained(run: Path) -> int:
    """Count the edits that were made or taken back since the latest model's training began."""
    with reading(run) as db:
        trained = fact(db, "trained") or ()
    return len({each.id for each in history(run).entries}.symmetric_difference(trained))


def require_present_names(run: Path, names: Iterable[str]) -> None:
    """Refuse the former name of an intent, since whatever is given it lands in another."""
    renames = history(run, kind="relabel").renames
    for name in filter(renames.__contains__, map(intent_name, names)):
        became = "was retired" if renames[name] == OUT_OF_SCOPE_LABEL else f"is now {quote(renames[name])}"
        raise UserError(f"The intent {quote(name)} {became}. Choose another name, or first undo that change.")


def batches(run: Path, data: str | None = None) -> list[Batch]:
    """List all batches, the oldest first."""
    with reading(run) as db:
        found = db.execute(
            "SELECT id, round(time), kind, name,"
            " (SELECT count(DISTINCT body) FROM edits WHERE batch = batches.id AND NOT undone),"
            " forgotten, nullif(data, ?), digest FROM batches ORDER BY id",
            [data or fact(db, "data")],
        )
        return [Batch(**dict(zip(Batch.model_fields, row, strict=True))) for row in found]


def history(run: Path, data: str | None = None, after: int = 0, kind: BatchKind | None = None) -> History:
    """Read the edits that are in force for a DATA, by default that of the run's last search, with ids above `after`."""
    with reading(run) as db:
        found = db.execute(
            "SELECT edits.id, batch, edits.time, edits.kind, body, logged FROM edits JOIN batches ON batches.id = batch"
            " WHERE NOT undone AND NOT forgotten AND (data IS NULL OR data = ?) AND edits.id > ?"
            f"{' AND batch IN (SELECT id FROM batches WHERE kind = ?)' if kind else ''} ORDER BY edits.id",
            [data or fact(db, "data"), after, *filter(None, [kind])],
        ).fetchall()
        names = dict(db.execute("SELECT id, name FROM batches"))
    entries = [
        Entry(number, batch, when, _EDIT_READERS[name].validate_python(json.loads(body)))
        for number, batch, when, name, body, _ in found
    ]
    return History(entries, names, min((row[-1] for row in found if row[-1]), default=None))


def note_paid(run: Path, question: str) -> None:
    """Note the hash of a question that an LLM has answered, so that it is not paid for twice."""
    with writing(run) as db:
        db.execute("REPLACE INTO answers (question) VALUES (?)", [question])


def paid_questions(run: Path) -> list[str]:
    with reading(run) as db:
        return [question for (question,) in db.execute("SELECT question FROM answers")]


def open_batch(db: sqlite3.Connection, kind: BatchKind, name: str = "", digest: str | None = None) -> int:
    """Find the batch in use that has this file's digest, or else this kind and name, or start one."""
    name, data = clean(name) or f"{datetime.now(UTC):%Y-%m-%d}", fact(db, "data")
    found = db.execute(
        "SELECT id FROM batches WHERE kind = ? AND coalesce(digest, name) = ? AND data IS ? AND NOT forgotten",
        [kind, digest or name, data],
    ).fetchone()
    start = "INSERT INTO batches (time, kind, name, data, digest) VALUES (?, ?, ?, ?, ?)"
    return int(found[0] if found else db.execute(start, [time.time(), kind, name, data, digest]).lastrowid or 0)


def insert(db: sqlite3.Connection, batch: int, edits: Iterable[Edit], logged: float | None = None) -> list[int]:
    """Store edits as they are. Those with the time at which their text was `logged` expire with the log."""
    _count_change(db)
    statement, now = "INSERT INTO edits (batch, time, kind, body, logged) VALUES (?, ?, ?, ?, ?)", time.time()
    return [db.execute(statement, [batch, now, type(e).__name__, _dumped(e), logged]).lastrowid or 0 for e in edits]


def delete_logged_before(db: sqlite3.Connection, when: float) -> None:
    if db.execute("DELETE FROM edits WHERE logged < ?", [when]).rowcount:
        _count_change(db)


def _count_change(db: sqlite3.Connection) -> None:
    set_fact(db, "revision", (fact(db, "revision") or 0) + 1)


def _require_room_for_feedback(db: sqlite3.Connection) -> None:
    (size,) = db.execute(
        "SELECT total(length(body)) FROM edits"
        " WHERE batch IN (SELECT id FROM batches WHERE kind = 'feedback' AND NOT forgotten)"
    ).fetchone()
    if size > _MOST_FEEDBACK_MEGABYTES * 1e6:
        raise limits.exceeded("The run", _MOST_FEEDBACK_MEGABYTES, "MB of feedback", "`forget` some of its batches.")


def _dumped(edit: Edit) -> str:
    return json.dumps(edit.model_dump() if isinstance(edit, EntityList | Values) else edit)


def _checked(edit: Edit) -> Edit:
    """Clean an edit as a file's rows are cleaned, and refuse one that no search could use."""
    if isinstance(edit, Description):
        return Description(intent_name(edit.intent), clean(edit.text)[: limits.MAX_TEXT_LENGTH])
    if not isinstance(edit, Label):
        return edit
    text = clean(edit.text)
    if not 0 < len(text) <= limits.MAX_TEXT_LENGTH:
        raise UserError(f"A text to label must have 1 to {limits.MAX_TEXT_LENGTH:,} characters, not {len(text):,}.")
    spans = edit.entities and cleaned_spans(edit.text, edit.entities)[0]
    return edit._replace(text=text, intents=edit.intents and tuple(map(intent_name, edit.intents)), entities=spans)


def intent_name(typed: str) -> str:
    """Give an intent its one spelling, and refuse a name that is blank or too long."""
    name = normalise_label(typed)
    if not 0 < len(name) <= limits.MAX_LABEL_LENGTH:
        raise UserError(f"An intent's name must have 1 to {limits.MAX_LABEL_LENGTH} characters, unlike {quote(typed)}.")
    return OUT_OF_SCOPE_LABEL if name.lower() == OUT_OF_SCOPE_LABEL else name
