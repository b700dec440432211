"""What every family promises, checked for every name in the catalog by the suite that plug-ins run."""

from functools import cache

import pytest

from ensemble_search.families.contract import FittingTests, MemberTests, Subject
from tests.tiny_encoder import make_tiny_encoder
from trainables.catalog import CATALOG
from trainables.encoders.encoder import Encoders
from trainables.encoders.hub import DefaultEncoders, prepare
from trainables.objective import SeveralIntents

# The large encoder's other members are the small one's, with another name for their encoder.
NAMES = [name for name in CATALOG if name == "large-quick" or not name.startswith("large")]
ONE_OF_EACH_FAMILY = [
    *("charbigru", "acharbicnn", "textcnn", "leam", "l-mixed", "ciba", "tfidf", "small-kernel", "small-finetuned")
]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    prepare(str(make_tiny_encoder(folder / "source")), folder / "prepared")
    return folder / "prepared"


def recipe_of(name):
    recipe = CATALOG[name]("compact", DefaultEncoders("tiny", "tiny", "tiny", ()))
    if recipe.cheap:
        return recipe
    rate = 1.5e-3 if recipe.family == "finetuned" else 5e-3
    schedule = recipe.schedule.model_copy(update={"epochs": 6, "learning_rate": rate})
    return recipe.model_copy(update={"schedule": schedule})


@cache
def subject_of(name, encoder):
    return Subject.of_member(recipe_of(name), Encoders(lambda _: encoder))


@pytest.fixture
def subject(name, encoder):
    return subject_of(name, encoder)


def test_the_catalog_is_covered():
    assert len(NAMES) >= 22
    assert {recipe_of(name).family for name in ONE_OF_EACH_FAMILY} == {recipe_of(name).family for name in CATALOG}
    assert all(recipe_of(name).space for name in CATALOG)


def test_which_families_decline_several_intents_a_row():
    assert {recipe_of(name).family for name in CATALOG if not recipe_of(name).takes(SeveralIntents())} == {
        "ciba",
        "l-mixed",
    }


@pytest.mark.parametrize("name", NAMES)
class TestEveryMember(MemberTests):
    pass


@pytest.mark.parametrize("name", ONE_OF_EACH_FAMILY)
class TestEveryFamily(FittingTests):
    pass
