"""From format 2 to format 3.

Format 2 left some fields out of its hashes while they had their defaults. The tables here hold those defaults.
"""

from pydantic_core import to_json

from ensemble_search.storage.files import content_key, digest
from ensemble_search.storage.upgrades.upgrade import Fields, Upgrade

_REVISED_FAMILIES = ("tfidf", "frozen")
"""These had a `revision`. Revision 2 is how they are trained now, and a member of either revision loads."""
_MOST_KINDS = 96
"""With more kinds of entity, each step of a CRF now learns only some of them."""
_REORDERING_FAMILIES = ("crf", "frozen-tagger")
"""These now also learn from rows in which phrases with roles have changed places."""

_SCHEDULE = {
    "epochs": 100,
    "patience": 3,
    "batch_size": 32,
    "learning_rate": 0.001,
    "warmup": 0.0,
    "weight_decay": 0.0,
    "label_smoothing": 0.0,
    "average_epochs": 0.0,
    "clip_norm": 5.0,
    "bfloat16": False,
}
_WARMED_UP = _SCHEDULE | {"patience": 0, "warmup": 0.1}
_FINE_TUNING = {"epochs": 4, "learning_rate": 0.0002, "weight_decay": 0.01, "label_smoothing": 0.1, "clip_norm": 1.0}
_AUGMENTATION = {"swaps": 2.0, "up_to": 2000, "bare": 8}
_WORDS = {"word_width": 300, "vectors": None, "dropout": 0.5, "word_dropout": 0.5, "schedule": _SCHEDULE}
_RECIPES: dict[str, Fields] = {
    "tfidf": {"revision": 1},
    "frozen": {"revision": 1},
    "leam": _WORDS | {"radius": 2, "hidden": 300, "anchoring": 1.0},
    "l-mixed": _WORDS | {"hidden": 512, "adversarial": 1.0, "virtual": 1.0, "entropy": 0.25, "perturbation": 0.2},
    "crf": {"epochs": 8, "learning_rate": 0.3, "dropout": 0.25, "augmentation": _AUGMENTATION},
    "joint-bert": {
        "scale": 8.0,
        "augmentation": _AUGMENTATION,
        "schedule": _WARMED_UP | _FINE_TUNING | {"bfloat16": True},
    },
    "frozen-tagger": {
        "width": 96,
        "hidden": 64,
        "dropout": 0.3,
        "word_dropout": 2.0,
        "intent_weight": 3.0,
        "augmentation": {"swaps": 3.0, "up_to": 1000, "bare": 4},
        "schedule": _WARMED_UP | {"epochs": 6, "learning_rate": 0.004, "weight_decay": 0.05},
    },
    "joint-rnn": {
        "word_width": 128,
        "hidden": 128,
        "routings": 2,
        "dropout": 0.4,
        "word_dropout": 0.5,
        "augmentation": _AUGMENTATION,
        "schedule": _SCHEDULE | {"epochs": 40, "learning_rate": 0.006, "label_smoothing": 0.1, "average_epochs": 1.0},
    },
}
_JOB: Fields = {"teachers": [], "guesses": None, "epochs": None, "metric": None}
_PART = {"offset": 0.0, "threshold": 0.5, "boosts": []}
_CALIBRATION = {"slope": 1.0, "shift": 0.0}
_MANIFEST: Fields = {
    "entity_types": [],
    "retrieval_intents": [],
    "tagging": None,
    "gazetteer": {"lists": [], "reliability": {}},
    "trained": {"hashes": ""},
}
_MANIFEST_PARTS: dict[str, Fields] = {
    "policy": {"objective": {"kind": "one"}},
    "objective": {"never_empty": False, "joined": []},
    "stages": {"exit_margin": None},
    "rule": {"threshold": 0.5},
    "parts": _PART,
    "groups": _PART,
    "detector": {"certainty_weight": 0.0, "quantiles": []},
    "tagging": {"intent_weight": 0.0, "spared": [], "calibration": _CALIBRATION, "least_confidence": 0.0},
    "calibration": _CALIBRATION,
    "tags": {"kinds": []},
}
"""By the name of the field that holds them."""
_ENTITY_LIST: Fields = {"entity": None, "values": {}, "patterns": []}
_RELIABILITY = {"has_examples": False, "values": 0.97, "patterns": 0.97, "ambiguous": []}


def _manifest(manifest: Fields) -> Fields:
    """Keep the model's id, which format 2 computed each time, and drop the revisions."""
    model_id = digest(to_json(_hashed_manifest(manifest)))
    for member in manifest["members"].values():
        member["recipe"].pop("revision", None)
        _keep_training(member["recipe"])
    if manifest.get("tagging"):
        manifest["tagging"]["counts_role_doubt"] = False
    return manifest | {"id": model_id}


def _run_record(record: Fields) -> Fields:
    """Drop the revisions, and list what was trained in a way that no longer exists."""
    began_in_format_1 = record.pop("revision", 1) == 1
    outdated = []
    if record["finished"]:
        for member in record["finished"]["members"]:
            family = member["recipe"]["family"]
            is_changed = (
                family == "finetuned"
                or member["recipe"].get("literal_loss")
                or member["entry"]["architecture"] == "gatedcnn"
            )
            if is_changed or (family in _REVISED_FAMILIES and member["recipe"].pop("revision", 1) == 1):
                outdated.append(member["entry"]["name"])
            elif record["format"] == 1 and _was_refitted_with_watch_rows(member):
                outdated.append(f"the refit of {member['entry']['name']}")
        taggers, taggings = record["finished"].get("taggers", []), record["finished"].get("taggings", [])
        for each in [*record["finished"]["members"], *taggers]:
            _keep_training(each["recipe"])
        for each in taggings:
            each["tagging"]["counts_role_doubt"] = False
        outdated += _outdated_taggers(taggers, taggings)
        if record["finished"]["subject"].get("oos_label"):
            outdated.append("whatever the out-of-scope rows now take part in")
    elif began_in_format_1:
        outdated.append("any tfidf or frozen member")

    config = record["settings"].get("config") or {}
    tables = [*config.get("family", {}).values(), *config.get("member", {}).values()]
    for table in tables:
        table.pop("revision", None)
    was_tuned = config.get("trials") or record["settings"].get("preset") == "best"
    if began_in_format_1 and was_tuned and tables:  # format 1's trials overrode what the config had fixed
        outdated.append("the tuning of any member with a tunable setting that the config fixes")
    return record | {"outdated": outdated}


def _outdated_taggers(taggers: list[Fields], taggings: list[Fields]) -> list[str]:
    kinds = taggings[0]["tagging"]["tags"]["kinds"] if taggings else []
    families = set(_REORDERING_FAMILIES if any(role for _, role, _ in kinds) else ())
    if len(kinds) > _MOST_KINDS:
        families.add("crf")
    return [each["entry"]["name"] for each in taggers if each["recipe"]["family"] in families]


def _was_refitted_with_watch_rows(member: Fields) -> bool:
    stops_early = member["recipe"].get("schedule", {}).get("patience")
    return bool(stops_early) and member["shipped"] not in member["folds"]


def _trial_record(trial: Fields) -> Fields:
    """Drop the trial's distributions and its recipe's revision, and note how it was trained."""
    del trial["distributions"]
    trial["recipe"].pop("revision", None)
    _keep_training(trial["recipe"])
    return trial


def _keep_training(recipe: Fields) -> None:
    """Note in a recipe that format 2 reordered no phrases, and fine-tuned all layers whole."""
    if recipe["family"] == "finetuned":
        recipe["rank"] = 0
    if "augmentation" in recipe:
        recipe["augmentation"]["reordered"] = 0.0


def _former_job(inputs: Fields) -> list[object] | None:
    """Give what format 2 hashed for a job's key, or None if it trained that job in another way."""
    job = _without(_JOB, inputs["job"])
    if job["recipe"]["family"] == "crf" and inputs["kinds"] > _MOST_KINDS:
        return None
    if job["recipe"]["family"] == "finetuned":  # it now learns from the intents' names too
        return None
    if job["recipe"].get("literal_loss"):  # it now stops by the loss that it trains on
        return None
    if augmentation := dict(job["recipe"].get("augmentation", {})):
        if augmentation.pop("reordered") and inputs["has_roles"]:
            return None
        job["recipe"] = job["recipe"] | {"augmentation": augmentation}
    job["recipe"] = _former_recipe(job["recipe"])
    if "teachers" in job:
        job["teachers"] = [_former_recipe(teacher) for teacher in job["teachers"]]
    if "guesses" in job:
        job["guesses"] = _without({"rows": [], "intents": []}, job["guesses"])
    parts = [job, *(inputs[name] for name in ("intents", "language", "factors", "sources", "rows"))]
    if inputs["entities"]:
        parts.append(inputs["entities"])
    if inputs["logs"]:
        parts.append([inputs["logs"]])
    return parts


def _former_study(inputs: Fields) -> list[object]:
    """Give what format 2 hashed for a study's key."""
    keys = sorted(content_key(_former_job(job)) for job in inputs["jobs"])
    return [inputs["name"], content_key(_former_job(inputs["baseline"])), keys, inputs["space"]]


def _former_recipe(recipe: Fields) -> Fields:
    if recipe["family"] == "frozen":
        recipe = _without({"layers": "both"}, recipe)
    if recipe["family"] in _REVISED_FAMILIES:
        return recipe | {"revision": 2}
    return _hashed_recipe(recipe)


def _hashed_recipe(recipe: Fields) -> Fields:
    hashed = _without(_RECIPES.get(recipe["family"], {}), recipe)
    if "augmentation" in hashed:
        hashed["augmentation"] = _without(_AUGMENTATION, hashed["augmentation"])
    return hashed


def _hashed_manifest(manifest: Fields) -> Fields:
    """Give the manifest as format 2 hashed it, without the fields that it left out at their defaults."""
    hashed = _without(_MANIFEST, manifest)
    hashed["members"] = {
        name: member | {"recipe": _hashed_recipe(member["recipe"])} for name, member in manifest["members"].items()
    }
    for name in {"policy", "tagging"} & set(hashed):
        hashed[name] = _hashed_part(name, hashed[name])
    if gazetteer := hashed.get("gazetteer"):
        lists = [_without(_ENTITY_LIST, each) for each in gazetteer["lists"]]
        reliability = {entity: _without(_RELIABILITY, each) for entity, each in gazetteer["reliability"].items()}
        hashed["gazetteer"] = _without(_MANIFEST["gazetteer"], {"lists": lists, "reliability": reliability})
    return hashed


def _hashed_part(name: str, value: object) -> object:
    """Leave the defaults out of a part of a policy or a tagging, at any depth. `name` is the field that holds it."""
    if isinstance(value, list):
        return [_hashed_part(name, item) for item in value]
    if isinstance(value, dict) and name in _MANIFEST_PARTS:
        return {field: _hashed_part(field, each) for field, each in _without(_MANIFEST_PARTS[name], value).items()}
    return value


def _without(defaults: Fields, fields: Fields) -> Fields:
    """Leave out the fields that have these defaults."""
    return {name: value for name, value in fields.items() if name not in defaults or value != defaults[name]}


UPGRADE = Upgrade(
    files={"Manifest": _manifest, "RunRecord": _run_record, "TrialRecord": _trial_record},
    former_inputs={"Job": _former_job, "Study": _former_study},
)
