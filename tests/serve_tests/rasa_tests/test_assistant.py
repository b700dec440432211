"""A real Rasa assistant holds a conversation through our server, with a model searched from its own files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pooch
import pytest
from filelock import FileLock

from testbed.servers import serving

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
RASA = "3.6.21"
TOKEN = "open-sesame-4f1c"
# What the user says, or the title of the button that they press, and the assistant's replies.
CONVERSATION = {
    # With no roles, the last city would fill the slot, or none would.
    "I want to fly to Rome from Dublin on 3 May 2031 for $250.50": ["Which cabin to Rome?"],
    "how many bags can I take": ["One bag is free.", "Which cabin to Rome?"],
    "two in coach please": ["Booked 2 in economy to Rome on 2031-05-03T00:00:00.000+00:00, under 250.5. A meal?"],
    "Vegan": ["One vegan meal."],
    "what time are you open": ["We open at nine."],
    "zzz qqq": ["Please say that another way."],
}
PAYLOADS = [
    "/inform",
    "/restart",
    " / inform ",
    "/inform@0.25",
    "/inform@7",
    "/inform@1.2.3",
    "/inform@home",
    "/inform{}",
    '/inform {"cabin": "club"}',
    '/inform@.5{"city": ["Oslo", "Tromsø"], "cabin": 1, "meal": {"nuts": null}}',
    '/inform@0.5 {"cabin": "club"}',
    '/choose_meal{"meal": "vegan"} and be quick',
    '/inform{"cabin": "club"}\nand {more}',
    '/inform{"cabin": "club"} and {more}',
    '/inform{"cabin":\n"club"}',
    "/inform{'cabin': 'club'}",
    '/inform{"cabin": "club"',
]


@pytest.fixture(scope="module")
def rasa_python():
    """Rasa needs Python 3.10 or older. Its environment, of about 3 GB, is kept for the next run."""
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed, and Rasa needs the Python 3.10 that it provides")
    folder = pooch.os_cache("ensemble-search-tests") / f"rasa-{RASA}"
    python, installed = folder / "bin/python", folder / ".installed"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not installed.exists():
            shutil.rmtree(folder, ignore_errors=True)
            create = ["micromamba", "create", "--yes", "--prefix", folder, "--override-channels", "-c", "conda-forge"]
            subprocess.run([*create, "python=3.10", "uv"], check=True)
            subprocess.run([folder / "bin/uv", "pip", "install", "--python", python, f"rasa=={RASA}"], check=True)
            installed.touch()
    return python


@pytest.fixture(scope="module")
def transcript(rasa_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rasa")
    assistant = shutil.copytree(HERE / "assistant", folder / "assistant")
    search = [sys.executable, "-c", "from ensemble_search.cli import main; main()", "run", assistant]
    search += ["--members", "tfidf,crf-tagger", "--reject-rate", "0.05", "--out", folder / "run"]
    subprocess.run(search, env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hub")}, check=True)

    (assistant / "script.json").write_text(json.dumps({"conversation": list(CONVERSATION), "payloads": PAYLOADS}))
    (folder / "home").mkdir()
    # The one variable turns off both Rasa's telemetry and its error reports.
    variables = {"RASA_TELEMETRY_ENABLED": "false", "HOME": str(folder / "home"), "PATH": os.defpath}
    with serving(folder / "run", "standalone", variables={"ENSEMBLE_SEARCH_TOKEN": TOKEN, "TZ": "UTC"}) as server:
        (assistant / "endpoints.yml").write_text(f"nlu:\n  url: {server.url}\n  token: {TOKEN}\n")
        command = [rasa_python, HERE / "converse.py", str(server.port)]
        subprocess.run(command, cwd=assistant, env=variables, check=True, timeout=900)
    return json.loads((assistant / "transcript.json").read_text()) | {"port": server.port}


def test_a_form_with_ducklings_slots_a_question_a_button_and_a_fallback(transcript):
    assert [turn["replies"] for turn in transcript["turns"]] == list(CONVERSATION.values())


def test_rasa_learns_the_full_name_of_a_retrieval_intent(transcript):
    intent = transcript["turns"][1]["parsed"]["intent"]
    assert (intent["name"], intent["full_retrieval_intent_name"]) == ("faq", "faq/luggage")


@pytest.mark.parametrize("number", range(len(PAYLOADS)), ids=PAYLOADS)
def test_a_payload_is_read_as_rasa_itself_reads_it(transcript, number):
    served, own = transcript["served"][number], transcript["own"][number]
    assert own["intent"]["name"] in PAYLOADS[number]
    assert {key: served[key] for key in own} == own


def test_rasa_contacts_our_server_alone(transcript):
    assert transcript["contacted"] == [["127.0.0.1", transcript["port"]]]
