"""Texts that are too long to read at once, in predicting and in training."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from ensemble_search import Classifier, search
from ensemble_search.model.classifier import characters_read
from ensemble_search.model.excerpts import Evidence, PassagePooling
from tests import toy
from trainables.passages import is_long, passages
from trainables.tags import tokenise, windows

WORDS = [
    "aunt",
    "bought",
    "cheap",
    "dusty",
    "eggs",
    "from",
    "grim",
    "hotel",
    "inside",
    "jolly",
    "kitchen",
    "late",
    "monday",
    "near",
    "old",
    "pub",
    "quite",
    "round",
]
CITIES = ("Oslo", "Lima", "Cairo", "Quito", "Paris")


def filler(sentences, seed=0):
    rng = random.Random(seed)
    return " ".join(" ".join(rng.sample(WORDS, 8)).capitalize() + "." for _ in range(sentences))


def email(request, seed):
    return f"{filler(20 + seed % 5, seed)} {request.capitalize()}. {filler(seed % 7, -seed)}".strip()


def decided_by(prediction):
    return prediction["text"][prediction["passage"]["start"] : prediction["passage"]["end"]]


def trained(folder, records, **settings):
    (folder / "rows.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return search(folder / "rows.jsonl", out=folder / "run", **{"members": "tfidf", **settings})


@pytest.fixture(scope="module")
def model(in_process, tmp_path_factory):
    records = [{"text": text, "intent": intent} for text, intent in toy.rows(toy.PHRASES)]
    return trained(tmp_path_factory.mktemp("short"), records)


@pytest.mark.parametrize(("before", "after"), [(0, 30), (15, 15), (1500, 0)])
def test_a_request_is_found_anywhere(model, before, after):
    (prediction,) = model.predict([f" Cafe\u0301.\r\n\r\n{filler(before)} Play a jazz song. {filler(after)}"])
    assert (prediction["intent"], decided_by(prediction)) == ("music", "Play a jazz song.")


def test_a_short_text_has_no_passage_and_a_long_one_with_no_request_is_rejected(model):
    short, long = model.predict(["play a jazz song", "Zqx vkb qqx. " * 40])
    assert "passage" not in short
    assert long["intent"] is None


@pytest.mark.parametrize(
    "rest",
    [
        "\n> Play a song",
        "\n\nOn 4 May 2025, Ann <ann@example.com>\nwrote:\nPlay a song",
        " On Tue, 4 May, Ann wrote: Play a song",
        "\n\nLe 4 mai 2025, Ann a écrit :\nPlay a song",
        "\n\n-----Original Message-----\nPlay a song",
        "\n\nFrom: Ann\nSent: Monday\n\nPlay a song",
        "\n\n*From:* Ann\n*Sent:* Monday\n\nPlay a song",
        " Ann On Tue, 4 May, Bo wrote: Play a song",
        "\n\n-----Original Message-----\n\nPlay a song\n\nOn 3 May, Bo wrote:\n> Fyi",
        f"\n\n{filler(4)}\nAnn\n\nThis e-mail is confidential. Play a song",
        f"\n\n{filler(4)}\n\nKind regards,\nAnn\nPlay a song",
    ],
)
def test_a_quote_or_a_signature_counts_for_less(model, rest):
    text = f"Will it rain or snow?{rest}"
    assert model.predict([text])[0]["intent"] == "weather"
    assert all(each.zone != "body" for each in passages(text) if "Play" in text[each.start : each.end])


def test_a_tickets_own_header_opens_no_quote():
    assert passages("Ticket #7\nSubject: Help\nFrom: ann@example.com\n\nPlay a song")[-1].zone == "body"
    assert not is_long("On my 2nd statement you wrote that I paid twice: why?")


@pytest.mark.parametrize("mark", ["，", " "])
def test_chinese_without_full_stops_is_cut_between_its_clauses(mark):
    clauses = ["最近工作特别忙", "帮我查一下明天的火车票", "孩子今年刚上小学"] * 5
    text = mark.join(clauses)
    assert [text[each.start : each.end].strip(mark) for each in passages(text)] == clauses


def test_a_reply_may_stand_below_its_quote_or_leave_the_request_to_it(model):
    below, bare = model.predict(["Ann wrote:\n> Play a song\n\nWill it rain or snow?", "Fyi\n\n> Play a song"])
    assert (below["intent"], bare["intent"]) == ("weather", "music")


def test_a_glance_spares_the_ensemble_only_while_its_favourite_proves_a_request():
    text, read = f"{filler(10)} Play a song. {filler(10, 1)} Tunes on now. {filler(3, 2)}", []

    def judge(request, log):
        def evidence_of(texts):
            log.extend(texts)
            return Evidence(
                np.array([0.0 if each == request else -9.0 for each in texts]), np.ones((len(texts), 1), bool)
            )

        return evidence_of

    def chosen(request):
        return PassagePooling().excerpt(text, judge(request, read), judge("Play a song.", []), several=False).text

    assert chosen("Play a song.") == "Play a song."
    assert set(read) == {"Play a song."}
    assert chosen("Tunes on now.") == "Tunes on now."


def test_among_picks_between_two_requests(model):
    text = f"Will it rain? {filler(12)} Play a song. {filler(3)}"
    assert [model.predict([text], among=[each])[0]["intent"] for each in ("weather", "music")] == ["weather", "music"]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_model_reads_long_texts(version):
    stored = Classifier.load(Path(__file__).parents[1] / "formats" / version / "run")
    short, long = stored.predict(["play some jazz music", email("play some jazz music", 3)])
    assert long["ranking"][0]["intent"] == short["ranking"][0]["intent"]
    assert "jazz" in decided_by(long)


def test_long_rows_teach_intents_and_entities(in_process, tmp_path):
    records = []
    for seed, (request, intent) in enumerate(toy.rows(endings=toy.ENDINGS[:4])):
        text = f"{email(request, seed)} We live in {CITIES[seed % 5]}."
        span = {"start": text.rindex(" ") + 1, "end": len(text) - 1, "entity": "city"}
        records.append({"text": text, "intent": intent, "entities": [span]})
    model = trained(tmp_path, records, members="tfidf,crf-tagger")
    for prediction, intent in zip(
        model.predict([f"{email(each, 99)} We live in Bern." for each in ("will it snow", "play a jazz album")]),
        ("weather", "music"),
        strict=True,
    ):
        assert (prediction["intent"], [each["value"] for each in prediction["entities"]]) == (intent, ["Bern"])
    report = json.loads((tmp_path / "run/report.json").read_bytes())
    assert report["select"]["accuracy"] > 0.9


def test_a_tagger_of_short_rows_reads_to_the_end_and_passes_over_small_talk(in_process, tmp_path):
    records = [{"text": text, "intent": intent} for text, intent in toy.rows(["greet", "music"])]
    for row, (request, intent) in enumerate(toy.rows(["weather"])):
        text = f"{request} in {CITIES[row % 5]}?"
        span = {"start": len(request) + 4, "end": len(text) - 1, "entity": "city"}
        records.append({"text": text, "intent": intent, "entities": [span]})
    model = trained(tmp_path, records, members="tfidf,crf-tagger")
    (prediction,) = model.predict([f"{filler(100)} Will it rain in Oslo? {filler(3)}"])
    assert [prediction["text"][each["start"] : each["end"]] for each in prediction["entities"]] == ["Oslo"]


def test_texts_that_differ_only_at_their_ends_are_two_texts(in_process, tmp_path):
    records = [{"text": f"{filler(30)} {text}.", "intent": intent} for text, intent in toy.rows(endings=["", " now"])]
    model = trained(tmp_path, records)
    predictions = model.predict([*(each["text"] for each in records), f"{filler(30)} Play a jazz album."])
    assert [each["intent"] for each in predictions] == [*(each["intent"] for each in records), "music"]
    assert [each.get("source") for each in predictions[-2:]] == ["label", None]


def test_rows_whose_intent_shows_all_through_them_are_read_whole(in_process, tmp_path):
    def ticket(intent, rng):
        topics = (intent if rng.random() < 0.4 else rng.choice("abc") for _ in range(20))
        return " ".join(f"Our {topic}{rng.randrange(30)} is so {rng.choice(WORDS)}." for topic in topics)

    rng = random.Random(0)
    model = trained(tmp_path, [{"text": ticket(each, rng), "intent": each} for each in "abc" * 30], reject_rate=0)
    predictions = model.predict([ticket(each, rng) for each in "abc" * 10])
    assert sum(each["intent"] == intent for each, intent in zip(predictions, "abc" * 10, strict=True)) >= 27
    assert decided_by(predictions[0]) == predictions[0]["text"]


def test_rows_with_one_telling_sentence_are_not_read_whole_even_if_that_does_as_well(in_process, tmp_path):
    records = [
        {"text": f"{filler(6, seed)} Our {thing} is broken. {filler(6, 99 + seed)}", "intent": thing}
        for seed, thing in enumerate(["oven", "lift", "sink"] * 20)
    ]
    for record in records[:6:3]:
        record["intent"] = "sink"  # so that both ways of reading make errors
    (prediction,) = trained(tmp_path, records).predict([f"{filler(9, 777)} Our lift is broken. {filler(9, 888)}"])
    assert prediction["intent"] == "lift"
    assert "lift" in decided_by(prediction)
    assert len(decided_by(prediction)) < 200


def test_several_requests_are_found_far_apart(in_process, tmp_path):
    records = [{"text": text, "intents": list(intents)} for text, intents in toy.combined_rows(200)]
    model = trained(tmp_path, records, multi_label=True)
    (prediction,) = model.predict([f"Will it rain today? {filler(25)} Play some music please."])
    assert {each["intent"] for each in prediction["intents"]} == {"weather", "music"}


ODD = [
    "a" * 3000,
    "好" * 500,
    "你好。" * 99,
    "สวัสดีครับ" * 99,
    ">" * 3000 + "\n> a",
    ">\n>\n>",
    "a\n> \x00",
    "a. " * 400,
    "🇫🇷" * 600,
    "x\u0301" * 999,
]


@pytest.mark.parametrize("text", ODD, ids=range(len(ODD)))
def test_any_long_text_is_cut_into_readable_parts(model, text):
    assert is_long(text)
    assert all(0 < each.end - each.start <= 1000 for each in passages(text))
    assert all(len(tokenise(text[start:end])) <= 1000 for start, end in windows(text))
    cut = [token.word for start, end in windows(text) for token in tokenise(text[start:end])]
    assert cut == [token.word for token in tokenise(text)]
    assert decided_by(model.predict([text])[0])


def test_a_short_text_is_as_much_work_as_its_length():
    assert characters_read("play a song") == 11
    assert characters_read(filler(200)) > len(filler(200))
