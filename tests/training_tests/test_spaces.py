"""Ranges, choices and `from` in a config."""

import tomllib

import pytest

from ensemble_search.errors import UserError
from ensemble_search.planning.config import Config
from ensemble_search.planning.presets import PRESETS
from ensemble_search.planning.rounds import plan_rounds, unused_settings
from trainables.member import Range

WIDE = """
[member.wide-gru]
from = "bigru"
hidden = { low = 300, high = 512, log = true }
dropout = { choices = [0.21, 0.5] }
"""


def rounds_of(toml, preset="fast", members=None, tags=False):
    return plan_rounds(PRESETS[preset], members, Config.model_validate(tomllib.loads(toml)), "en", tags)


def space(toml, name):
    return rounds_of(toml, members=[name])[0].spaces[name]


def test_a_space_starts_from_the_nearest_settings_inside_it():
    found = space(WIDE, "wide-gru")
    assert found.settings == {"hidden": Range(300, 512, log=True), "dropout": [0.21, 0.5]}
    assert (found.start.kind, found.start.bidirectional, found.start.hidden) == ("gru", True, 300)
    assert found.start.dropout in (0.21, 0.5)


def test_the_setting_says_whether_a_range_is_of_whole_numbers():
    toml = "[family.scratch]\nhidden = {low = 8.0, high = 9.0}\nschedule.learning_rate = {low = 1, high = 2}"
    lows = {path: type(values.low) for path, values in space(toml, "gru").settings.items()}
    assert lows == {"hidden": int, "schedule.learning_rate": float}


def test_a_fixed_setting_is_never_tuned():
    toml = "trials = 3\n[family.scratch]\nschedule = {learning_rate = 0.1}\n[member.gru]\ndropout = 0.3"
    assert list(space(toml, "gru").settings) == ["word_dropout"]
    assert rounds_of("trials = 3\n[member.tfidf]\nwords = 1\ncharacters = 3\nc = 1", members=["tfidf"])[0].spaces == {}


def test_the_built_in_bound_on_rows_read_does_not_cut_the_users_epochs():
    def rows_read(settings):
        (first,) = rounds_of(f"[member.large-quick]\n{settings}", members=["large-quick"])
        return first.recipes["large-quick"].rows_read

    assert rows_read("rank = 8")
    assert rows_read("schedule.epochs = 9") is None
    assert rows_read("schedule.epochs = 9\nrows_read = 50") == 50


def test_the_nearer_table_wins_along_a_chain():
    toml = """
    [member.c]
    from = "b"
    word_width = { choices = [5, 6] }
    hidden = 7
    [member.b]
    from = "gru"
    word_width = 9
    [member.gru]
    hidden = { low = 1, high = 3 }
    schedule.epochs = 2
    [family.scratch]
    dropout = { low = 0.1, high = 0.2 }
    """
    found = space(toml, "c")
    assert found.settings == {"dropout": Range(0.1, 0.2), "word_width": [5, 6]}
    assert (found.start.hidden, found.start.schedule.epochs) == (7, 2)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_new_member_joins_every_preset_early_and_is_tuned_there(preset):
    rounds, plain = rounds_of(WIDE, preset), rounds_of("", preset)
    first = next(each for each in rounds[:2] if "wide-gru" in each.recipes)
    assert list(first.spaces) == ["wide-gru"]
    assert {n for each in rounds for n in each.recipes} == {"wide-gru", *(n for each in plain for n in each.recipes)}
    assert max(each.seeds for each in rounds if "wide-gru" in each.recipes) == 3
    for members in ["wide-gru"], ["tfidf"]:
        assert {name for each in rounds_of(WIDE, preset, members) for name in each.recipes} == set(members)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_new_tagger_joins_where_there_are_entities(preset):
    toml = '[member.mine]\nfrom = "crf-tagger"\naugmentation.swaps = { low = 0, high = 3 }'
    assert any("mine" in each.spaces for each in rounds_of(toml, preset, tags=True))
    assert not any("mine" in each.recipes for each in rounds_of(toml, preset))


def test_every_encoder_among_the_choices_is_needed():
    (only,) = rounds_of('[member.small-kernel]\nencoder = { choices = ["a", "b"] }', members=["small-kernel"])
    assert {each.pretrained for each in only.variants("small-kernel")} == {"a", "b"}


@pytest.mark.parametrize(
    ("toml", "note"),
    [
        ("[member.gru]\nhidden = {choices = [1, 2]}", "trains no such member: [member.gru]. Name one in --members"),
        ("[family.ciba]\nhidden = {choices = [4, 2]}", "trains no such member: [family.ciba]."),
        (f"trials = 0\n{WIDE}", "With 0 trials, the config's ranges and choices are not searched"),
        ("trials = 2\n[member.tfidf]\nwords = 1\ncharacters = 3\nc = 1", "Not tuned: tfidf."),
        (WIDE, None),
    ],
)
def test_a_space_that_is_not_searched_is_noted(toml, note):
    notes = unused_settings(rounds_of(toml), Config.model_validate(tomllib.loads(toml)))
    assert [note in each for each in notes] == [True] * bool(note)


MISTAKES = {
    "[member.gru]\ndropout = {low = 0.1, high = 1}": "for gru, dropout is 1. Input should be less than 1",
    "[member.cnn]\nhidden = {low = 9, high = 2}": "hidden has low = 9, which must be below high = 2",
    "[member.lstm]\ndropout = {low = 0, high = 0.5, log = true}": "so low must be above 0",
    "[member.bigru]\nhidden = {low = 1.5, high = 4}": "hidden is 1.5",
    "[member.bilstm]\nhidden = {low = 1, hihg = 4}": "unknown key 'hihg'. Did you mean 'high'?",
    "[member.charcnn]\nhidden = {min = 1, max = 4}": "valid integer. Write a range as { low",
    "[member.chargru]\nhidden = {choices = []}": "needs a list of one or more choices",
    "[member.charlstm]\nhidden = {low = 1, high = inf}": "needs a number for each of low and high",
    "[member.charbigru]\nbidirectional = {low = 0, high = 1}": "bidirectional is no number",
    "[member.charbilstm]\nschedule = {choices = [{epochs = 1}]}": "schedule is a table",
    "[member.textcnn]\nschedule.rate = {low = 1, high = 2}": "there is no setting 'schedule.rate'",
    "[member.ciba]\nquery_factor = {choices = [true, false]}": "label_factor needs the factors",
    "[family.frozen]\nhead = {choices = ['kernel', 'tree']}": "head is 'tree'",
    "[member.a]\nfrom = 'b'\n[member.b]\nfrom = 'a'": "`from` goes in a circle through a, b",
    "[member.c]\nfrom = 'bigur'": "[member.c] has from = 'bigur', which is no member. Did you mean 'bigru'?",
    "[member.d]\nfrom = ['cnn']": "[member.d] has from = ['cnn']",
    "[member.mine]\nhidden = 1": "A new member needs `from`",
    "[member.tfidf]\nfrom = 'cnn'": "[member.tfidf] is built in",
    "[member.'../up']\nfrom = 'gatedcnn'": "'../up' cannot name a member's folder",
    "[member.nul]\nfrom = 'gatedcnn'": "'nul' cannot name",
    "[member.Big]\nfrom = 'gatedcnn'": "'Big' cannot name",
    "[member.gatedcnn-2]\nfrom = 'gatedcnn'": "a name that the search gives to a training of gatedcnn",
}


def test_every_mistake_is_named_at_once_and_once():
    with pytest.raises(UserError) as raised:
        rounds_of("\n".join(MISTAKES))
    lines = str(raised.value).splitlines()
    assert {text: sum(text in line for line in lines) for text in MISTAKES.values()} == dict.fromkeys(
        MISTAKES.values(), 1
    )
    assert len(lines) == len(MISTAKES)
