"""The public interface is promised for good. Add to what is pinned here; never take from it."""

import inspect
import re
from pathlib import Path

import typer

import ensemble_search
from ensemble_search.cli.commands import app
from ensemble_search.planning.config import Config, EncoderNames
from trainables.catalog import CATALOG, TAGGERS
from trainables.encoders.hub import DEFAULT_ENCODERS
from trainables.neural.schedule import Schedule

DOCS = Path(__file__).parents[2] / "docs"

READING = "--text-column --label-column --encoding --multi-label --language"
COMMANDS = {
    "run": "data --test --validation --out --preset --config --members --seed --metric --trials --time-limit --address "
    f"--device --factors --oos-label --reject-rate --no-entities --builtin --add --unlabelled --descriptions "
    f"--teacher --teacher-model --teacher-calls {READING} --mlflow",
    "retrain": "run --address --add --unlabelled --teacher --teacher-model --teacher-calls",
    "relabel": "run old new",
    "forget": "run batch --undo",
    "predict": "model file --encoding --text-column --out --now --among --expect",
    "evaluate": f"model file --json --oos-label {READING}",
    "ui": "run --host --port",
    "serve": "model --host --port --replicas --address --haproxy --standalone --log --log-days "
    "--log-megabytes --fallback --fallback-model --fallback-timeout --fallback-calls --cors",
    "check": f"data --json {READING}",
    "convert": f"data --out {READING}",
    "select": "run --max-latency-ms --max-size-mb --out",
    "compare": f"old_model new_model file --json --fail-if-worse --oos-label {READING}",
    "review": "model logs --out --count --text-column --encoding --json",
    "calibrate": f"model file --out --oos-label --target-accuracy --reject-rate --json {READING}",
    "promote": "run --force",
    "rollback": "run",
    "status": "run --json",
    "explain": "run text --json",
    "combine": "files --json",
}
MEMBERS = (
    "cnn charcnn abicnn acharbicnn gru chargru bigru charbigru lstm charlstm bilstm charbilstm textcnn gatedcnn leam "
    "l-mixed ciba ciba-bert tfidf small-logistic small-kernel small-finetuned large-logistic large-kernel "
    "large-finetuned large-quick"
)
TAGGER_NAMES = (
    "crf-tagger small-tagger large-tagger small-joint large-joint large-quick-joint attention-birnn encoder-decoder "
    "slot-gated capsule"
)
CONFIG = (
    "language seeds folds select_share trials cascade max_disagreement threads_per_job jobs_per_gpu encoders family "
    "member"
)
SCHEDULE = (
    "epochs patience batch_size learning_rate warmup weight_decay label_smoothing average_epochs clip_norm bfloat16"
)
WORDS = "word_width vectors dropout word_dropout schedule"
FAMILIES = {
    "scratch": "kind bidirectional characters word_width character_width spelling_width hidden filters dropout "
    "word_dropout schedule",
    "textcnn": f"{WORDS} filters",
    "leam": f"{WORDS} radius hidden anchoring",
    "l-mixed": f"{WORDS} hidden adversarial virtual entropy perturbation",
    "ciba": f"{WORDS} query_factor query_label label_factor categories literal_loss bert filters hidden",
    "tfidf": "words characters c",
    "frozen": "encoder head layers whitening c sharpness ridge centres",
    "finetuned": "encoder scale schedule rank rows_read matching",
}


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    found = {name: " ".join(parameter.opts[0] for parameter in each.params) for name, each in commands.items()}
    assert found == COMMANDS


def test_python_names():
    assert ensemble_search.__all__ == ["Classifier", "Entity", "Prediction", "retrain", "search"]
    assert [name for name in dir(ensemble_search.Classifier) if not name.startswith("_")] == [
        "intents",
        "load",
        "predict",
        "predict_proba",
    ]
    keywords = [flag.removeprefix("--").replace("-", "_") for flag in COMMANDS["run"].split()]
    assert list(inspect.signature(ensemble_search.search).parameters) == keywords


def test_members_and_config_keys():
    assert list(CATALOG) == MEMBERS.split()
    assert list(TAGGERS) == TAGGER_NAMES.split()
    assert list(Config.model_fields) == CONFIG.split()
    assert list(EncoderNames.model_fields) == ["small", "large", "bert", "extra"]
    assert list(Schedule.model_fields) == SCHEDULE.split()
    recipes = [build("compact", DEFAULT_ENCODERS["en"]) for build in CATALOG.values()]
    assert {recipe.family: " ".join(recipe.model_dump(exclude={"family"})) for recipe in recipes} == FAMILIES


def test_all_of_it_is_in_the_reference():
    text = (DOCS / "reference/reference.md").read_text(encoding="utf-8") + (DOCS / "reference/config.md").read_text(
        encoding="utf-8"
    )
    flags = [flag for each in COMMANDS.values() for flag in each.split() if flag.startswith("--")]
    names = [*COMMANDS, *flags, *" ".join([MEMBERS, TAGGER_NAMES, CONFIG, SCHEDULE, *FAMILIES.values()]).split()]
    assert set(names) - set(re.findall(r"[\w-]+", text)) == set()


def test_links_between_the_docs_lead_somewhere():
    pages = [*DOCS.rglob("*.md"), DOCS.parent / "README.md"]
    to_file = re.compile(r"\]\(([\w./-]+\.\w+)(?:#[^)]*)?\)")
    links = [(page, link) for page in pages for link in to_file.findall(page.read_text("utf-8"))]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_links_to_sections_lead_to_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.parent / (path or page.name), anchor)
        for page in [*DOCS.rglob("*.md"), DOCS.parent / "README.md"]
        for path, anchor in re.findall(r"\]\(([\w./-]*)#([^)]*)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(page.name, anchor) for page, anchor in links if anchor not in anchors(page)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w/-]+\.md)\)", (DOCS.parent / "README.md").read_text("utf-8"))
    assert set(listed) == {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
