"""Which languages a search makes its model for."""

import itertools
from hashlib import sha256

import pytest

from ensemble_search import search
from ensemble_search.data.languages import unexpected_language_warnings
from ensemble_search.errors import UserError
from ensemble_search.planning.inputs import read_data
from ensemble_search.planning.planner import plan_search, with_defaults
from ensemble_search.planning.settings import Settings
from tests.toy import write_csv

THINGS = {"card": ("my new card", "ma nouvelle carte"), "parcel": ("the parcel", "le colis que j'ai commandé")}
ENGLISH = [
    (f"could you please tell me where {names[0]} is, number {number}", intent)
    for number, (intent, names) in itertools.product(range(40), THINGS.items())
]
FRENCH = [
    (f"pouvez-vous me dire où se trouve {names[1]} aujourd'hui, numéro {number}", intent)
    for number, (intent, names) in itertools.product(range(10), THINGS.items())
]


def planned(tmp_path, rows, **given):
    settings, config = with_defaults(Settings(write_csv(tmp_path / "rows.csv", rows), out=tmp_path / "run", **given))
    return plan_search(read_data(settings), settings, config)


def members(plan):
    return {name: recipe for each in plan.rounds for name, recipe in each.recipes.items()}


def is_multilingual(plan):
    return "multilingual" in members(plan)["small-kernel"].encoder


@pytest.mark.parametrize(("french", "codes"), [(0, ("en",)), (2, ("en",)), (20, ("en", "fr"))])
def test_the_encoder_suits_all_the_rows(tmp_path, french, codes):
    plan = planned(tmp_path, ENGLISH + FRENCH[:french])
    assert (plan.languages.codes, is_multilingual(plan), "tfidf" in members(plan)) == (codes, len(codes) > 1, True)


@pytest.mark.parametrize("flag", ["add", "unlabelled"])
def test_added_rows_and_logs_count(tmp_path, flag):
    plan = planned(tmp_path, ENGLISH, **{flag: write_csv(tmp_path / "more.csv", FRENCH[:4])})
    assert (plan.languages.codes, is_multilingual(plan)) == (("en", "fr"), True)


@pytest.mark.parametrize(
    "odd",
    [
        ["enable shuffle", "turn off shuffle", "shuffle song", "shuffle music", "turn on spotify shuffle"],
        [f"{text} {number}" for text in ("Nguyen Van Minh", "ಠ_ಠ", "GET_STARTED_PAYLOAD") for number in range(9)],
        [sha256(bytes([number])).hexdigest()[:32] for number in range(200)],
    ],
)
def test_odd_words_and_codes_are_no_language(tmp_path, odd):
    logs = write_csv(tmp_path / "logs.csv", [(text, "card") for text in odd])
    plan = planned(tmp_path, ENGLISH, unlabelled=logs)
    assert (plan.languages.codes, is_multilingual(plan)) == (("en",), False)


@pytest.mark.parametrize("language", ["en_GB, FR,zh", ["en-gb", "fr", "zh"]])
def test_a_language_with_no_rows_is_left_to_the_encoder(tmp_path, language):
    plan = planned(tmp_path, ENGLISH, language=language)
    assert plan.languages.codes == ("en-gb", "fr", "zh")
    assert is_multilingual(plan)
    assert [recipe.layers for recipe in members(plan).values()] == ["last", "last"]
    assert any("Few or no rows are in French, Chinese" in note for note in plan.notes)


def test_members_that_cannot_read_it_are_kept_if_named(tmp_path):
    plan = planned(tmp_path, ENGLISH, language="en,fr", members="tfidf")
    assert list(members(plan)) == ["tfidf"]
    assert any("tfidf has none" in note for note in plan.notes)


def test_a_name_in_place_of_a_code_is_refused(tmp_path):
    with pytest.raises(UserError, match="--language has 'french'"):
        planned(tmp_path, ENGLISH, language="en,french")


def test_a_model_keeps_its_languages_and_tells_of_others(in_process, tiny_config, tmp_path):
    rows = write_csv(tmp_path / "rows.csv", ENGLISH)
    model = search(rows, out=tmp_path / "run", language="en,de", config=tiny_config("folds = 3"))
    assert model.predict(["where is my new card"])[0]["ranking"][0]["intent"] == "card"
    manifest, logs = model.manifest, [text for text, _ in ENGLISH + FRENCH] + ["\x00\ud83d"]
    (warning,) = unexpected_language_warnings(logs, manifest.languages, manifest.language)
    assert "20% are in French" in warning
    assert "--language en,de,fr" in warning
    assert not unexpected_language_warnings(logs, ("en", "fr-ca"), "other")
