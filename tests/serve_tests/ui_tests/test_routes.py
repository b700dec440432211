"""The page's routes and guards, without a browser. The utterances are model-written."""

import re
import time
from html import unescape

import pytest
from fastapi.testclient import TestClient

from ensemble_search import Classifier, retrain, search
from ensemble_search.cli import main
from ensemble_search.pipeline import train
from ensemble_search.planning.remembered import current_rows
from ensemble_search.run import labels, messages, releases
from ensemble_search.traffic import retraining
from serve_app.http.auth import TokenCheck
from serve_app.ui.app import create_app
from testbed.servers import free_port, wait_for
from tests import toy, travel
from tests.serve_tests.ui_tests.conftest import HOSTILE, PARCELS, log

OURS = {"X-Ensemble-Search": "ann"}


def client_of(run, token=None, url="http://127.0.0.1:8080"):
    return TestClient(create_app(run, token), base_url=url)


@pytest.fixture
def client(run):
    return client_of(run)


def post(client, path, person="ann", **body):
    response = client.post(path, json=body, headers={"X-Ensemble-Search": person})
    assert response.status_code == 200, response.text
    return response.json()


def next_texts(client, queue="messages", **more):
    card = post(client, "/inbox/next", queue=queue, **more)["card"]
    return [each["text"] for each in card["messages"]] if card else []


def label_of(run, text):
    rows = current_rows(run).train
    return dict(zip(rows.texts, rows.labels, strict=True)).get(text)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "http://127.0.0.1:8080"},
        OURS | {"Origin": "http://127.0.0.1:9090"},
        OURS | {"Origin": "null"},
        OURS | {"Sec-Fetch-Site": "same-site"},
        OURS | {"Host": "rebound.test:8080", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_site_changes_nothing(client, run, headers):
    assert client.post("/examples/delete", json={"texts": ["hello there"]}, headers=headers).status_code == 403
    assert label_of(run, "hello there") == "greet"


def test_another_site_reads_nothing(client):
    for headers in {"Host": "rebound.test:8080"}, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}:
        response = client.get("/intents", headers=headers)
        assert response.status_code == 403 and "weather" not in response.text
    linked = client.get("/intents", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert "weather" in linked.text and "access-control-allow-origin" not in linked.headers
    assert "frame-ancestors 'none'" in linked.headers["content-security-policy"]


def test_with_a_token_any_host_needs_it(run, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_SEARCH_TOKEN", "secret")
    client = client_of(run, TokenCheck.from_environment(), "http://bots.test:8080")
    assert [client.get(path).status_code for path in ("/intents", "/progress", "/?token=wrong")] == [401] * 3
    assert client.post("/retrain", headers=OURS).status_code == 401
    signed_in = client.get("/?token=secret", follow_redirects=False)
    assert signed_in.headers["location"] == "/" and "secret" not in signed_in.headers["set-cookie"]
    assert "weather" in client.get("/intents").text


def test_the_command_refuses_an_open_address_and_a_folder_that_is_no_run(tmp_path, capsys):
    (tmp_path / "notes.txt").touch()
    for arguments, said in (["--host", "0.0.0.0"], "Set ENSEMBLE_SEARCH_TOKEN"), ([], "is not a run"):
        with pytest.raises(SystemExit):
            main(["ui", str(tmp_path), f"--port={free_port()}", *arguments])
        assert said in capsys.readouterr().err


def test_two_people_get_different_messages_and_see_a_command_s_labels(client, run):
    log(run, PARCELS[:3])
    shown = [*next_texts(client), *next_texts(client, person="bob")]
    (third,) = set(PARCELS[:3]) - set(shown)
    labels.add(run, [labels.Label(third, ("book",), "added")], "file", "more.csv")
    assert next_texts(client, passed=shown[:1]) == []
    assert next_texts(client) == shown[:1]


def test_the_inbox_refills_and_remembers_how_each_message_was_picked(client, run, monkeypatch):
    for name in "_QUICK", "_THOROUGH":
        monkeypatch.setattr(f"ensemble_search.traffic.inbox.{name}", (6, 6))
    texts = [f"fly to town {number}" for number in range(20)]
    log(run, texts)
    while card := post(client, "/inbox/next", queue="messages")["card"]:
        post(client, "/labels", intents=["book"], marked=card["messages"])
    given = [each.edit for each in labels.history(run).entries]
    assert sorted(each.text for each in given) == sorted(texts)
    assert {each.pick for each in given} == {"random", "hard"}


@pytest.mark.parametrize("source", ["llm", "feedback"])
def test_unchecked_labels_have_their_own_queue(client, run, source):
    labels.add(run, [labels.Label("fly me to the moon", ("thanks",), source)], source)
    reply = post(client, "/inbox/next", queue=source)
    assert reply["counts"][source] == 1 and reply["card"]["options"][0]["intent"] == "thanks"
    post(client, "/labels", intents=["book"], marked=reply["card"]["messages"])
    assert next_texts(client, source) == [] and label_of(run, "fly me to the moon") == "book"


def test_a_likely_wrong_label_is_shown_beside_the_held_out_guess_until_it_is_checked(tmp_path):
    pairs = [*toy.rows(), ("play some music for us", "weather")]
    search([{"text": text, "label": label} for text, label in pairs], members="tfidf", out=tmp_path)
    client = client_of(tmp_path)
    card = post(client, "/inbox/next", queue="suspects")["card"]
    assert [each["intent"] for each in card["options"][:2]] == ["weather", "music"]
    post(client, "/labels", intents=["weather"], marked=card["messages"])
    assert next_texts(client_of(tmp_path), "suspects") == []


def test_each_change_to_an_intent_can_be_undone_from_the_list(client, run):
    before = current_rows(run).train
    post(client, "/examples/add", intent="greet", lines=f"你好\n\n{HOSTILE}")
    post(client, "/examples/move", intent="greet", to="thanks", texts=["hi friend"])
    post(client, "/examples/delete", texts=["good morning"])
    post(client, "/intents/describe", intent="book", description="Wants a flight")
    post(client, "/intents/relabel", intent="thanks", to="gratitude")
    post(client, "/intents/relabel", intent="weather", to="(out of scope)")
    texts = "你好", "hi friend", "good morning", "is Oslo cold now"
    assert [label_of(run, text) for text in texts] == ["greet", "gratitude", None, "(out of scope)"]
    page = client.get("/intents").text
    assert "Wants a flight" in page and "hi friend" in client.get("/intent?name=thanks").text
    found = client.get("/intents?find=IMG").text
    assert "<img" not in found and HOSTILE in unescape(found)

    edits = re.findall(r'name="edit" value="([\d-]+)"', page)
    assert len(edits) == 6
    for edit in edits:
        post(client, "/undo", edit=edit)
    assert current_rows(run).train == before


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("/labels", {"intents": ["book"], "marked": []}, "Tick at least one"),
        ("/labels", {"intents": [" "], "marked": [{"text": "a", "pick": "hard"}]}, "name must have"),
        ("/labels", {"intents": ["book"]}, "marked: Field required"),
        ("/examples/add", {"intent": "book", "lines": "a" * 5_000_000}, "limit of 4 MB"),
        ("/intents/relabel", {"intent": "boook", "to": "a"}, "Did you mean 'book'"),
        ("/start", {"intents": [""], "descriptions": ["no name"]}, "name must have"),
        ("/promote", {"model": "0"}, "Another model has been trained"),
        ("/rollback", {"model": "0"}, "none to go back to"),
    ],
)
def test_a_refusal_says_why_and_stores_nothing(client, run, path, body, said):
    assert said in client.post(path, json=body, headers=OURS).json()["error"]
    assert not labels.history(run).entries and not releases.read_history(run).live


def test_uploads(client, run):
    def put(kind, name, content):
        return client.put(f"/files/{kind}", params={"name": name}, content=content, headers=OURS).json()

    assert put("messages", "../日志.csv", "text\n查话费\nمرحبا\n".encode())["message"] == "Added 2 messages."
    assert sorted(messages.sample(run).texts) == ["مرحبا", "查话费"] and messages.traffic(run) == []
    assert "empty.txt" in put("messages", "empty.txt", b"\n")["error"]
    assert "broken.xlsx" in put("examples", "broken.xlsx", b"PK\x03\x04 and no more")["error"]
    put("examples", "more.csv", b"text,intent\nbye now,leave\nsee you,leave\n")
    assert label_of(run, "see you") == "leave"


def test_an_upload_comes_before_a_long_log(client, run):
    log(run, [f"fly to town {number}" for number in range(20_000)])
    client.put("/files/messages?name=new.txt", content="\n".join(PARCELS[:2]), headers=OURS)
    first = next_texts(client)
    assert sorted(first + next_texts(client, passed=first)) == PARCELS[:2]


def test_an_empty_run_leads_to_the_first_screen_which_takes_several_intents(tmp_path, monkeypatch):
    monkeypatch.setattr(retraining, "start", lambda _: None)
    client, rows = client_of(tmp_path), "text,intent\nhi and bye,greet#leave\nhi,greet\nbye,leave\n,leave\n"
    assert [client.get(path).url.path for path in ("/inbox", "/try?text=hi", "/releases")] == ["/"] * 3
    said = client.put("/files/first?name=a.csv&several=true", content=rows, headers=OURS).json()["message"]
    assert "3 rows, of 2 intents" in said and "line 5" in said
    assert current_rows(tmp_path).train.row_intents[0] == ("greet", "leave")


@pytest.mark.parametrize(("to", "said"), [("(out of scope)", "was retired"), ("greet", "is now 'greet'")])
def test_a_former_name_is_refused_since_its_labels_would_land_elsewhere(client, run, to, said):
    edit = post(client, "/intents/relabel", intent="thanks", to=to)["edit"]
    label = {"intents": ["thanks"], "marked": [{"text": "cheers", "pick": "hard"}]}
    for path, body in ("/labels", label), ("/intents/describe", {"intent": "thanks", "description": "Is glad"}):
        assert said in client.post(path, json=body, headers=OURS).json()["error"]
    post(client, "/undo", edit=edit)
    post(client, "/labels", **label)
    assert label_of(run, "cheers") == "thanks"


def test_undos_and_labels_given_during_a_training_await_the_next(client, run, monkeypatch):
    def train_while_labelling(runner):
        post(client, "/examples/add", intent="greet", lines="ahoy")
        return train(runner)

    edit = post(client, "/examples/add", intent="greet", lines="howdy\nhiya")["edit"]
    monkeypatch.setattr("ensemble_search.pipeline.train", train_while_labelling)
    retrain(run)
    assert "1 change since" in client.get("/releases").text
    post(client, "/undo", edit=edit)
    assert "3 changes since" in client.get("/releases").text


def test_a_run_s_own_out_of_scope_label_is_no_intent(tmp_path):
    rows = [{"text": text, "label": label} for text, label in toy.rows()]
    search(rows, oos_label="weather", members="tfidf", out=tmp_path)
    shown = re.findall(r'<a href="/intent\?[^>]*><bdi class="intent">(.*?)<', client_of(tmp_path).get("/intents").text)
    assert shown == ["greet", "music", "Out of scope"]


def test_a_refused_model_says_why_and_goes_live_only_by_force(client, run):
    post(client, "/promote", model=Classifier.load(run).manifest.id)
    post(client, "/examples/delete", texts=[each["text"] for each in travel.rows(["thanks"])])
    worse = retrain(run).manifest.id
    assert "lost 1 intent: thanks" in client.get("/releases").text
    assert "lost 1 intent" in client.post("/promote", json={"model": worse}, headers=OURS).json()["error"]
    post(client, "/promote", model=worse, force="true")
    assert releases.read_history(run).live.id == worse


def test_a_retraining_can_be_stopped(client, run):
    post(client, "/retrain")
    assert client.get("/progress").json()["running"]
    post(client, "/retrain/stop")
    wait_for(lambda: not retraining.progress(run).running, "the retraining to stop")
    assert "stopped before its end" in client.get("/releases").text


def test_the_page_does_without_a_damaged_report(run, client):
    (run / "report.json").write_text("{")
    assert "not tested" in client.get("/intents").text


def test_an_llms_label_leaves_the_page_when_its_message_expires(run, client):
    messages.append(run, [messages.Message(time.time() - 3600, "", "a private remark", "greet", source="fallback")])
    assert "a private remark" in client.get("/intent?name=greet").text
    messages.set_retention(run, messages.Retention(days=0.01))
    assert "a private remark" not in client.get("/intent?name=greet").text


def test_a_failed_retraining_says_why_to_a_later_server(tmp_path):
    client = client_of(tmp_path)
    post(client, "/retrain")
    assert "already" in client.post("/retrain", headers=OURS).json()["error"]
    wait_for(lambda: not retraining.progress(tmp_path).running, "the retraining to fail")
    assert "is not a run" in client_of(tmp_path).get("/").text
