"""Writing a model folder: aside, reloaded, checked against what the search stored, then renamed into place."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.model.agreement import SavedMember, changed_members, changed_taggers
from ensemble_search.model.classifier import Classifier, scores
from ensemble_search.model.entities.tagging import Tagging
from ensemble_search.model.folder import verify
from ensemble_search.model.manifest import MANIFEST, Manifest, ModelInfo, StoredMember
from ensemble_search.model.policy import Policy
from ensemble_search.progress import say
from ensemble_search.storage import stored
from ensemble_search.storage.files import file_digest, folder_digests, replacing
from trainables.catalog import AnyRecipe
from trainables.encoders.folder import CONFIG, SOURCE_KEY, EncoderFolder
from trainables.entity_lists.entity_list import LISTS_FILE, dump_lists
from trainables.plugins.recipe import PluginRecipe

CHECKED_ROWS = 128
_CARD = "README.md"
_CARD_OPENING = "# Intent classifier\n\nMade by Ensemble Search."
_OWN_PATH = re.compile(r"(manifest|lists)\.json|README\.md|(members|encoders)/[^/]+/[^/]+\.(json|safetensors)")
_FILE_MANAGERS_LITTER = (".DS_Store", "._", "Thumbs.db", "desktop.ini")


def write_model(
    folder: Path,
    info: ModelInfo,
    policy: Policy,
    members: Mapping[str, SavedMember],
    encoders: Mapping[str, Path],
    tagging: Tagging | None = None,
    taggers: Mapping[str, SavedMember] | None = None,
    previous: Path | None = None,
) -> Classifier:
    """Write a model into `folder`, and return it loaded. `members` and `encoders` may hold more than the policy uses.

    Any earlier model stays until this one is whole and, if it differs, is then kept as `previous`.
    """
    deciding = {name: members[name] for name in policy.members}
    taggers = taggers or {}
    used = {**deciding, **taggers}

    with replacing(folder) as aside:
        require_replaceable(folder)
        for name, member in used.items():
            _copy({path.name: path for path in member.folder.glob("[!.]*")}, aside / "members" / name)
        classifier = _finish_and_load(aside, info, policy, tagging, used, encoders)
        changed = changed_members(classifier, deciding) or changed_taggers(classifier, taggers)
        if changed:
            # Members that were trained on a GPU may need their encoders in full precision, and not in int8.
            exact = {*info.exact_encoders, *filter(None, (used[name].recipe.pretrained for name in changed))}
            info = info.model_copy(update={"exact_encoders": tuple(sorted(exact))})
            classifier = _finish_and_load(aside, info, policy, tagging, used, encoders)
            changed = changed_members(classifier, deciding) or changed_taggers(classifier, taggers)
        if changed:
            raise UserError(
                f"{' with '.join(changed)} answers differently here than where it was trained, so no model was "
                "written. Check that every node runs the same library versions."
            )
        require_replaceable(folder)  # the user may have saved something there meanwhile
        if previous:
            _keep_previous(folder, classifier.manifest, previous)
    return classifier


def rewrite_model(
    folder: Path, classifier: Classifier, source: Path, changed: Manifest, texts: Sequence[str], previous: Path | None
) -> Classifier:
    """Write the model from `source` into `folder` with a `changed` manifest, and check it on `texts`."""
    checked = texts[:CHECKED_ROWS]

    def saved(name: str, tags: bool) -> SavedMember:
        member = changed.members[name]
        return SavedMember(
            member.recipe, source / member.folder, checked, scores(classifier.members[name], checked, tags)
        )

    info = ModelInfo(**{field: getattr(changed, field) for field in ModelInfo.model_fields})
    members = {name: saved(name, tags=False) for name in changed.policy.members}
    taggers = {name: saved(name, tags=True) for name in changed.taggers}
    encoders = {name: source / inner for name, inner in changed.encoders.items()}
    return write_model(folder, info, changed.policy, members, encoders, changed.tagging, taggers, previous)


def _finish_and_load(
    folder: Path,
    info: ModelInfo,
    policy: Policy,
    tagging: Tagging | None,
    members: Mapping[str, SavedMember],
    encoders: Mapping[str, Path],
) -> Classifier:
    """Add the encoders, the card and the manifest to a folder that holds the members, and load it."""
    shared = sorted({member.recipe.shared_encoder for member in members.values() if member.recipe.shared_encoder})
    inner = {name: f"encoders/{position}" for position, name in enumerate(shared)}
    for name in shared:
        _copy(EncoderFolder(encoders[name]).shipped(name in info.exact_encoders), folder / inner[name])
    rows = [_card_row(name, member.recipe, folder, inner) for name, member in members.items()]
    (folder / _CARD).write_text(_card_text(info, policy, tagging, rows), encoding="utf-8", newline="\n")
    (folder / MANIFEST).unlink(missing_ok=True)
    if info.gazetteer.lists:  # long ones would slow every reading of the manifest
        (folder / LISTS_FILE).write_bytes(dump_lists(info.gazetteer.lists))
    manifest = Manifest(
        **dict(info) | {"gazetteer": info.gazetteer.model_copy(update={"lists": ()})},
        policy=policy,
        tagging=tagging,
        members={name: StoredMember(recipe=each.recipe, folder=f"members/{name}") for name, each in members.items()},
        encoders=inner,
        files=folder_digests(folder),
    )
    (folder / MANIFEST).write_bytes(stored.dump(manifest.with_id()))
    return Classifier.load(folder)


def _keep_previous(folder: Path, successor: Manifest, previous: Path) -> None:
    """Copy the model in `folder` to `previous`, if it is whole. A move would leave no model there after a kill."""
    try:
        manifest = verify(folder)
    except UserError:
        return
    if manifest.id == successor.id:
        return
    names = (previous.with_name(f"{previous.name}-{number}") if number > 1 else previous for number in count(1))
    kept = next(filter(_is_replaceable, names))
    with replacing(kept, like=folder) as aside:
        for name in [*manifest.files, MANIFEST]:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, aside / name)
    reason = "" if kept == previous else f", since {previous.name} is your own"
    say(f"The last model is kept as {kept}{reason}.")


def _is_replaceable(folder: Path) -> bool:
    with suppress(UserError):
        require_replaceable(folder)
        return not folder.is_symlink()
    return False


def require_replaceable(folder: Path) -> None:
    """Raise UserError unless all that `folder` holds is provably a model's, even a damaged one's.

    An edited model card is the user's.
    """
    if folder.is_file():
        raise UserError(f"{folder} is a file, and would be lost. Choose another --out.")
    paths = [path for path in folder.rglob("*") if not path.name.startswith(_FILE_MANAGERS_LITTER)]
    names = {path.relative_to(folder).as_posix() for path in paths}
    has_our_card = (folder / _CARD).is_file() and (folder / _CARD).read_bytes().startswith(_CARD_OPENING.encode())
    try:
        listed = stored.load(folder / MANIFEST, Manifest, "").files
    except UserError:
        own = set(filter(_OWN_PATH.fullmatch, names)) if has_our_card else set()
    else:
        own = {MANIFEST, *listed}
        if _CARD in names and not (has_our_card and file_digest(folder / _CARD) == listed.get(_CARD)):
            own.discard(_CARD)
    own |= {parent.as_posix() for name in own for parent in Path(name).parents}
    if foreign := sorted(names - own):
        raise UserError(
            f"{folder} holds something that is not a model, and would be lost: {foreign[0]}. "
            "Move that away, or choose another --out."
        )


def _copy(files: Mapping[str, Path], target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        (target / name).unlink(missing_ok=True)  # an earlier copy may still be open
        shutil.copyfile(path, target / name)


def _card_text(info: ModelInfo, policy: Policy, tagging: Tagging | None, member_rows: Sequence[str]) -> str:
    """Return the text of the model card, in Markdown."""
    intents = f"tells {len(info.intents)} intents apart" if len(info.intents) > 1 else "knows one intent"
    rule = {"vote": "a vote", "mean": "a weighted mean"}[policy.stages[-1].rule.kind]
    cascade = f", in a cascade of {len(policy.stages)} stages" if len(policy.stages) > 1 else ""
    method = f"{rule} of {len(policy.members)} members{cascade}" if len(policy.members) > 1 else "a single member"
    finders = list(tagging.taggers) if tagging else []
    if info.gazetteer.reliability:
        finders.append("its lists and patterns")
    entities = f"It finds the entity types that the manifest lists as `entity_types`, using {' and '.join(finders)}."
    lines = [
        f"{_CARD_OPENING} It {intents}, which `{MANIFEST}` lists, using {method}.",
        policy.objective.promise,
        *([entities] if info.entity_types else []),
        "It rejects texts that look out of scope." if policy.rejects else "It rejects nothing but blank text.",
        "Its accuracy is in the report of the search that made it. A pretrained encoder keeps its own licence.",
        "",
        "| Member | Family | Pretrained encoder | Downloaded from |",
        "|---|---|---|---|",
        *member_rows,
        "",
        "    ensemble-search predict THIS_FOLDER utterances.txt",
        "    ensemble-search serve THIS_FOLDER",
    ]
    return "\n".join(lines) + "\n"


def _card_row(name: str, recipe: AnyRecipe, folder: Path, encoders: Mapping[str, str]) -> str:
    """Return a member's row of the card's table. `folder` holds the member and its encoder already."""
    config = folder / encoders.get(recipe.shared_encoder or "", f"members/{name}") / CONFIG
    source = json.loads(config.read_bytes()).get(SOURCE_KEY, "") if recipe.pretrained and config.is_file() else ""
    family = recipe.plugin if isinstance(recipe, PluginRecipe) else recipe.family
    return f"| {name} | {family} | {recipe.pretrained or ''} | {source} |"
