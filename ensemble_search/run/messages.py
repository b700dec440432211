"""The messages that `serve --log` keeps in a run, and for how long."""

import json
import random
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from ensemble_search.data import limits
from ensemble_search.data.dataset import Pick
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL, separate_intents
from ensemble_search.data.logs import MOST_TEXTS, Logs, count_texts
from ensemble_search.model.seen import text_hash
from ensemble_search.run import copies, labels
from ensemble_search.run.database import PATIENCE_SECONDS, fact, reading, set_fact, writing
from trainables.text import clean
from trainables.value import Frozen

_DAY = 86_400
_BYTES_BESIDE_TEXT = 60
_FALLBACK_LABELS_A_WEEK = 5_000
_DRAWS_PER_TEXT = 5
_ROWS_AT_ONCE, _DRAWN_AT_ONCE = 20_000, 1000


class Message(NamedTuple):
    time: float
    model: str
    """The id of the model that answered."""
    text: str
    intent: str | None
    """None if it was rejected. Several intents are joined by `#`."""
    confidence: float = 0.0
    source: str | None = None
    """The prediction's `source`, or "file" for a text that was uploaded, which counts as no traffic."""
    in_dialogue: bool = False
    """Whether `among` or `expect` shaped the answer, which then makes no label. It is not stored."""


class Retention(NamedTuple):
    """The oldest messages go once either limit is passed."""

    days: float = 30
    megabytes: float = 500


class Traffic(NamedTuple):
    """How many messages got one answer in one week."""

    week: str
    """Its Monday in UTC, as 2027-01-04."""
    intent: str | None
    source: str | None
    messages: int


class Week(Frozen):
    """A week's traffic and labels. A share is None where there is nothing to count."""

    week: str
    """Its Monday, in UTC."""
    messages: int
    rejected: float | None
    handed_on: float | None
    """The share that the fallback answered."""
    served_rightly: float | None
    """The share of the `judged` messages, which were drawn at random and then labelled."""
    judged: int
    labels: int
    """How many labels people gave, feedback included."""

    @classmethod
    def of(cls, week: str, counts: Counter[str]) -> Self:
        wholes = {"rejected": counts["messages"], "handed_on": counts["messages"], "served_rightly": counts["judged"]}
        shares = {name: counts[name] / whole if whole else None for name, whole in wholes.items()}
        return cls(week=week, messages=counts["messages"], judged=counts["judged"], labels=counts["labels"], **shares)


def append(run: Path, messages: Sequence[Message], patience: float = PATIENCE_SECONDS) -> None:
    """Store messages in one transaction, and drop the oldest. A fallback's answers also become an LLM's labels."""
    texts = [clean(each.text[: limits.MAX_TEXT_LENGTH].replace("\0", " ")) for each in messages]
    served = (each for each in messages if each.source != "file")
    counts = Counter((_week(each.time // _DAY), each.intent or "", each.source or "") for each in served)
    with writing(run, patience) as db:
        size, rows = _bytes_so_far(db), []
        for text, (when, model, _, intent, confidence, source, in_dialogue) in zip(texts, messages, strict=True):
            size += len(text.encode()) + len(intent or "") + _BYTES_BESIDE_TEXT
            rows.append((when, model, text, intent, confidence, source, size))
            if source == "fallback" and text and not in_dialogue:
                _keep_as_label(db, labels.Label(text, (intent or OUT_OF_SCOPE_LABEL,), "llm"), when)
        # One statement, since `executemany` would wait at every row for the interpreter's lock, which a server holds.
        fields = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(7))
        db.execute(f"INSERT INTO messages SELECT NULL, {fields} FROM json_each(?)", [json.dumps(rows)])
        db.executemany(
            "INSERT INTO traffic VALUES (?, ?, ?, ?)"
            " ON CONFLICT (week, intent, source) DO UPDATE SET messages = messages + excluded.messages",
            [(*key, count) for key, count in counts.items()],
        )
        _drop_oldest(db, len(rows) + _ROWS_AT_ONCE)


def retention(run: Path) -> Retention:
    with reading(run) as db:
        return _retention(db)


def set_retention(run: Path, kept: Retention) -> None:
    """Store the limits, so that every command holds to them, also when no server runs."""
    with writing(run) as db:
        set_fact(db, "retention", kept)
    expire(run)


def expire(run: Path, patience: float = PATIENCE_SECONDS) -> None:
    """Delete the messages that are past the retention, and their copies. It takes turns with other writers."""
    with reading(run) as db:
        ids, has_copies = _ids(db), fact(db, "copies")
    if has_copies:
        date_labels(run)  # a search that was killed has not
    elif not ids:
        return
    dropped = _ROWS_AT_ONCE
    while dropped == _ROWS_AT_ONCE:
        with writing(run, patience) as db:
            dropped = _drop_oldest(db, _ROWS_AT_ONCE)
    copies.expire(run, time.time() - retention(run).days * _DAY)


def date_labels(run: Path) -> None:
    """Let a teacher's labels of logged messages expire with the last message that had their text."""
    with reading(run) as db:
        undated = db.execute(
            "SELECT json_extract(body, '$[0]'), id FROM edits"
            " WHERE logged IS NULL AND batch IN (SELECT id FROM batches WHERE kind = 'llm')"
        ).fetchall()
    last = _last_messages(run, [text for text, _ in undated])
    with writing(run) as db:
        dated = [(last[text].time, edit) for text, edit in undated if text in last]
        db.executemany("UPDATE edits SET logged = ? WHERE id = ?", dated)


def oldest(run: Path) -> float | None:
    """Give the time of the oldest message that is kept."""
    with reading(run) as db:
        found = db.execute("SELECT time FROM messages ORDER BY id LIMIT 1").fetchone()
    return float(found[0]) if found else None


def count(run: Path) -> int:
    """Count the messages that are kept."""
    with reading(run) as db:
        return len(_ids(db))


def traffic(run: Path) -> list[Traffic]:
    """Count all messages that were ever logged, by week, intent and source. The counts outlast the texts."""
    with reading(run) as db:
        found = db.execute("SELECT week, nullif(intent, ''), nullif(source, ''), messages FROM traffic ORDER BY week")
        return [Traffic(*row) for row in found]


def sample(run: Path, most: int = MOST_TEXTS) -> Logs:
    """Give up to `most` distinct texts with their counts. Those of a long log are estimated from a random sample."""
    with reading(run) as db:
        ids = _ids(db)
    drawn, texts = sorted(random.Random(0).sample(ids, min(len(ids), most * _DRAWS_PER_TEXT))), []
    query = "SELECT text FROM messages WHERE id IN (SELECT value FROM json_each(?))"
    for start in range(0, len(drawn), _DRAWN_AT_ONCE):
        with reading(run) as db:  # in parts, since a label that is being stored waits for each
            texts += [text for (text,) in db.execute(query, [str(drawn[start : start + _DRAWN_AT_ONCE])])]
    logs = count_texts(texts, most)
    if len(drawn) == len(ids):
        return logs
    scale = len(ids) / len(drawn)
    # A text that was drawn once may be unique.
    counts = [round(each * scale) if each > 1 else 1 for each in logs.counts]
    return replace(logs, counts=counts, total=len(ids), least_weight=scale * max(1, logs.least_weight))


def remember_picks(run: Path, picks: Mapping[str, Pick]) -> None:
    """Note, by hash, how `review` picked these texts, and what the server last answered to the random ones."""
    last = _last_messages(run, [text for text, pick in picks.items() if pick == "random"])
    served = {text: (_week(m.time // _DAY), m.intent or "") for text, m in last.items() if m.source != "file"}
    with writing(run) as db:
        rows = [(text_hash(text), pick, *served.get(text, (None, None))) for text, pick in picks.items()]
        db.executemany("REPLACE INTO picks VALUES (?, ?, ?, ?)", rows)


def weeks(run: Path) -> list[Week]:
    """Sum up each week that has messages or labels, the earliest first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for week, intent, source, messages in traffic(run):
        counts[week].update(
            messages=messages, rejected=messages * (not intent), handed_on=messages * (source == "fallback")
        )
    history = labels.history(run)
    for _, _, when, edit in history.entries:
        if isinstance(edit, labels.Label) and edit.pick != "llm":
            counts[_week(when // _DAY)]["labels"] += 1
    truths = {text_hash(label.text): label.intents or () for label in history.owners_labels.values()}
    with reading(run) as db:
        drawn = db.execute("SELECT hash, week, answer FROM picks WHERE week IS NOT NULL").fetchall()

    def present(intents: Sequence[str]) -> set[str]:
        names = (history.renames.get(intent, intent) for intent in intents)
        return {part for name in names if name != OUT_OF_SCOPE_LABEL for part in separate_intents(name)}

    for key, week, answer in drawn:
        if key in truths:
            counts[week].update(judged=1, served_rightly=int(present([answer]) == present(truths[key])))
    return [Week.of(week, counts[week]) for week in sorted(counts)]


def _keep_as_label(db: sqlite3.Connection, label: labels.Label, when: float) -> None:
    batch = labels.open_batch(db, "llm", f"fallback, week of {_week(when // _DAY)}")
    # Or one frequent text would use up the week's room.
    db.execute("DELETE FROM edits WHERE batch = ? AND body = ? AND NOT undone", [batch, json.dumps(label)])
    if db.execute("SELECT count(*) FROM edits WHERE batch = ?", [batch]).fetchone()[0] < _FALLBACK_LABELS_A_WEEK:
        labels.insert(db, batch, [label], logged=when)


def _last_messages(run: Path, texts: Sequence[str]) -> dict[str, Message]:
    """Find the last message with each of these texts. The log is read in parts, so that no writer waits long."""
    query = (
        "SELECT time, model, text, intent, confidence, source FROM messages"
        " WHERE id >= ? AND id < ? AND text IN (SELECT value FROM json_each(?)) ORDER BY id"
    )
    with reading(run) as db:
        starts = _ids(db)[::_ROWS_AT_ONCE] if texts else ()
    found: dict[str, tuple[Any, ...]] = {}
    for start in starts:
        with reading(run) as db:
            found |= {row[2]: row for row in db.execute(query, [start, start + _ROWS_AT_ONCE, json.dumps(texts)])}
    return {text: Message(*row) for text, row in found.items()}


def _drop_oldest(db: sqlite3.Connection, most: int) -> int:
    """Delete up to `most` messages that are past a limit, and the LLM's labels of such messages."""
    kept, ids = _retention(db), _ids(db)
    cutoff, excess = time.time() - kept.days * _DAY, _bytes_so_far(db) - kept.megabytes * 1e6
    first = db.execute(
        "SELECT id, time FROM messages WHERE (time >= ? AND bytes_so_far > ?) OR id >= ? ORDER BY id LIMIT 1",
        [cutoff, excess, ids.start + most],
    ).fetchone()
    dropped = db.execute("DELETE FROM messages WHERE id < ?", [first[0] if first else ids.stop]).rowcount
    labels.delete_logged_before(db, max(cutoff, first[1]) if first and dropped else cutoff)
    return dropped


def _retention(db: sqlite3.Connection) -> Retention:
    return Retention(*fact(db, "retention") or ())


def _ids(db: sqlite3.Connection) -> range:
    """Give the ids of all messages. They have no gaps, since only the oldest are ever deleted."""
    first, last = db.execute("SELECT (SELECT min(id) FROM messages), (SELECT max(id) FROM messages)").fetchone()
    return range(first, last + 1) if first else range(0)


def _bytes_so_far(db: sqlite3.Connection) -> int:
    found = db.execute("SELECT bytes_so_far FROM messages ORDER BY id DESC LIMIT 1").fetchone()
    return int(found[0]) if found else 0


@lru_cache(maxsize=64)
def _week(day: float) -> str:
    """Name the Monday of the week that holds this day since 1970."""
    then: date = datetime.fromtimestamp(day * _DAY, UTC).date()
    return str(then - timedelta(days=then.weekday()))
