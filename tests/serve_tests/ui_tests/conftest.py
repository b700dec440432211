"""A small run of a travel bot, with logged messages. The utterances are model-written."""

import shutil
import time

import pytest

from ensemble_search import search
from ensemble_search.run import messages
from tests import travel

PARCELS = [f"where is my parcel number {number}" for number in range(101, 107)]
EMOJI = "👩‍👩‍👧 🎉 fly me to Tromsø please"
HOSTILE = "<img src=x onerror=\"document.title='run'\"></script>{{ 7 * 7 }}'"


def log(run, texts):
    messages.append(run, [messages.Message(time.time(), "", text, None) for text in texts])


@pytest.fixture(scope="package")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui") / "bot"
    search(travel.rows(), members="tfidf,crf-tagger", out=folder)
    return folder


@pytest.fixture
def run(searched, tmp_path):
    return shutil.copytree(searched, tmp_path / "bot")
