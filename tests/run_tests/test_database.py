"""The run's SQLite file: edits and their ranks, the log and its limits, and several processes at once."""

import multiprocessing
import sqlite3
import time
from contextlib import closing

import pytest

from ensemble_search.data.dataset import Dataset, Description, ReadOptions, Splits
from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.errors import UserError
from ensemble_search.planning.added import with_added
from ensemble_search.planning.remembered import current_rows
from ensemble_search.run import database, labels, messages
from ensemble_search.run.labels import Deletion, Label, Rename
from ensemble_search.run.messages import Message, Retention
from trainables.spans import Span

DATA = Splits("data", Dataset(["hi", "rain"], ["greet", "weather"], ["data.csv"] * 2, [2, 3]))


def rows(run, splits=DATA, **options):
    train = with_added(splits, [], ReadOptions(**options), labels.Memory.of(run))[0].train
    return dict(zip(train.texts, zip(train.labels, train.picks or ["given"] * len(train), strict=True), strict=True))


def give(run, text, intent, pick):
    return labels.add(run, [Label(text, (intent,), pick)], pick if pick in ("llm", "feedback") else "sitting")


def log(run, texts, age=0.0, **fields):
    messages.append(run, [Message(time.time() - age, "id", text, "greet", **fields) for text in texts])


def test_reading_creates_nothing(tmp_path):
    messages.expire(tmp_path)
    assert (labels.batches(tmp_path), messages.weeks(tmp_path), messages.sample(tmp_path).total) == ([], [], 0)
    assert not list(tmp_path.iterdir())


def test_a_person_outranks_feedback_which_outranks_an_llm_and_each_label_can_be_undone(tmp_path):
    give(tmp_path, "HI", "weather", "feedback")
    give(tmp_path, "sun", "invented", "feedback")
    give(tmp_path, "yo", "weather", "llm")
    feedback = give(tmp_path, "yo", "greet", "feedback")
    person = give(tmp_path, "Yo", OUT_OF_SCOPE_LABEL, "hard")
    give(tmp_path, "yo", "weather", "llm")
    given = {"hi": ("greet", "given"), "rain": ("weather", "given")}
    for ids, expected in (
        ([], (OUT_OF_SCOPE_LABEL, "hard")),
        (person, ("greet", "feedback")),
        (feedback, ("weather", "llm")),
    ):
        labels.undo(tmp_path, ids)
        assert rows(tmp_path) == given | {"yo": expected}
    give(tmp_path, "Yo", OUT_OF_SCOPE_LABEL, "hard")
    assert rows(tmp_path, oos_label="other")["yo"] == ("other", "hard")


def test_only_a_person_brings_a_deleted_text_back(tmp_path):
    labels.add(tmp_path, [Deletion("Hi")], "sitting")
    give(tmp_path, "hi", "weather", "feedback")
    assert list(rows(tmp_path)) == ["rain"]
    give(tmp_path, "hi", "weather", "written")
    assert rows(tmp_path)["hi"] == ("weather", "written")


def test_renames_reach_each_of_several_intents_and_the_descriptions(tmp_path):
    both, described = Label("hi rain", ("greet", "weather"), "hard"), [Description(each, each) for each in "ab"]
    labels.add(tmp_path, [both, *described, Rename("a", "b"), Rename("greet", OUT_OF_SCOPE_LABEL)], "sitting")
    assert [label for label, _ in rows(tmp_path, multi_label=True).values()] == [OUT_OF_SCOPE_LABEL, *["weather"] * 2]
    assert current_rows(tmp_path).train.descriptions == {"b": "b"}


def test_a_label_is_cleaned_with_its_entities_and_a_bad_one_stores_nothing(tmp_path):
    good = Label(" 😀 e\u0301 Oslo ", (" go ",), "written", (Span(6, 10, "city"),))
    for bad in Label(" ", ("go",), "written"), Label("x", ("",), "written"):
        with pytest.raises(UserError, match="must have 1 to"):
            labels.add(tmp_path, [good, bad], "sitting")
    labels.add(tmp_path, [good], "sitting")
    train = current_rows(tmp_path).train
    assert (train.texts, train.labels, train.entities) == (["😀 é Oslo"], ["go"], [(Span(4, 8, "city"),)])


def test_a_file_that_is_edited_and_changed_back_counts_again(tmp_path):
    for intent in "greet", "weather", "greet":
        (tmp_path / "more.csv").write_text(f"text,label\nyo,{intent}\n")
        added = with_added(DATA, [tmp_path / "more.csv"], ReadOptions(), labels.Memory.of(tmp_path))[1]
        with database.writing(tmp_path) as db:
            labels.add_files(db, added.batches)
        assert rows(tmp_path)["yo"] == (intent, "added")
    assert [each.labels for each in labels.batches(tmp_path)] == [1, 1]


def test_the_log_keeps_to_its_size_and_its_days_and_the_counts_outlast_it(tmp_path):
    log(tmp_path, ["too old"], age=31 * 86_400, source="fallback")
    assert messages.count(tmp_path) == len(labels.history(tmp_path).entries) == 0
    messages.set_retention(tmp_path, Retention(megabytes=0.1))
    for start in range(0, 20_000, 1000):
        log(tmp_path, [f"text {number}" for number in range(start, start + 1000)])
    content = (tmp_path / database.DATABASE).read_bytes()
    assert 1000 < messages.count(tmp_path) < 2000 and len(content) < 300_000
    assert b"too old" not in content and b"text 18000" not in content and b"text 19999" in content
    assert sum(each.messages for each in messages.weeks(tmp_path)) == 20_001


def test_a_sample_of_a_long_log_estimates_how_often_texts_came(tmp_path):
    log(tmp_path, [text for number in range(5000) for text in ("common", f"rare {number}")])
    logs = messages.sample(tmp_path, 200)
    assert (logs.total, len(logs.texts)) == (10_000, 200)
    assert logs.counts[logs.texts.index("common")] == pytest.approx(5000, rel=0.15)
    assert sum(logs.weights) == pytest.approx(10_000, rel=0.2)


def test_a_teachers_label_expires_only_if_its_text_was_logged(tmp_path):
    log(tmp_path, ["logged"], age=3600)
    for text in "logged", "from a file":
        give(tmp_path, text, "greet", "llm")
    messages.date_labels(tmp_path)
    messages.set_retention(tmp_path, Retention(days=0.01))
    assert list(rows(tmp_path)) == ["hi", "rain", "from a file"]


def _write_pairs(run, name, count):
    for number in range(count):
        labels.add(run, [Label(f"{name} {number} {half}", ("greet",), "written") for half in "ab"], "sitting")


def test_processes_write_side_by_side_and_a_kill_leaves_whole_edits(tmp_path):
    context = multiprocessing.get_context("spawn")
    endless, other = (
        context.Process(target=_write_pairs, args=(tmp_path, *each)) for each in [("x", 10**9), ("y", 20)]
    )
    other.start()
    _write_pairs(tmp_path, "z", 20)
    endless.start()
    try:
        other.join()
        while endless.is_alive() and "x 5 a" not in rows(tmp_path):
            time.sleep(0.05)
    finally:
        endless.kill()
    texts = set(rows(tmp_path))
    assert {f"{name} 19 a" for name in "yz"} | {"x 5 a"} <= texts and len(labels.batches(tmp_path)) == 1
    assert all(f"{text[:-1]}b" in texts for text in texts if text.endswith(" a"))


def test_a_damaged_or_later_file_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / database.DATABASE)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="later release"):
        give(tmp_path, "hi", "greet", "written")
    path.write_bytes(junk := b"not a database" * 100)
    with pytest.raises(UserError, match="Restore it from a copy"):
        give(tmp_path, "hi", "greet", "written")
    assert path.read_bytes() == junk


def test_a_frequent_text_leaves_room_for_the_fallbacks_other_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(messages, "_FALLBACK_LABELS_A_WEEK", 2)
    log(tmp_path, ["你好"] * 3 + ["rare"], source="fallback")
    assert [entry.edit.text for entry in labels.history(tmp_path).entries] == ["你好", "rare"]
