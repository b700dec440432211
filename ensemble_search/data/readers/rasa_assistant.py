"""What holds for a Rasa assistant as a whole, in whichever files it is: its lists, retrieval intents and pipeline."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ensemble_search.data.dataset import Assistant, Example, Item
from ensemble_search.data.exports.system_types import system_values
from ensemble_search.data.files import Source
from ensemble_search.data.labels import normalise_label, separate_intents
from ensemble_search.data.languages import language_code
from ensemble_search.data.messages import quote, some
from ensemble_search.data.readers.yaml_nodes import compose, items_in, members_of
from ensemble_search.errors import UserError
from ensemble_search.model.entities.kinds import Values
from ensemble_search.values.forms import ValueKind
from trainables.entity_lists.entity_list import EntityList
from trainables.text import clean

_FALLBACK = "FallbackClassifier"
_DUCKLING = ("DucklingEntityExtractor", "DucklingHTTPExtractor")
_SPACY = "SpacyEntityExtractor"
_DIMENSIONS: dict[str, ValueKind] = {"time": "datetime", "amount-of-money": "money", "phone-number": "phone"}
_DIMENSIONS |= {"number": "number", "ordinal": "ordinal", "duration": "duration", "email": "email", "url": "url"}
"""Those of Duckling's that we find."""
_BYPASSED = "config.yml: Rasa does not run its pipeline when it asks an outside NLU server, such as ours, so"
_DEPTH = 4
"""How far below `data` a file may be for the project around it to be found."""


class _Step(NamedTuple):
    """A component of the pipeline in config.yml."""

    name: str
    dimensions: tuple[str, ...] = ()
    """The entity types to which a pretrained extractor is limited."""
    locale: str = ""


def entity_list(kind: str, name: str, content: Sequence[str]) -> EntityList:
    """Make the list of a `synonym`, `lookup` or `regex` item."""
    if kind == "synonym":
        return EntityList(values={name: tuple(content)})
    if kind == "lookup":
        return EntityList(entity=name, values=dict.fromkeys(content, ()))
    return EntityList(entity=name, patterns=tuple(content))


def complete(items: Iterable[Item], source: Source) -> Iterator[Item]:
    """Pass the items on, but warn of and drop lists named after no entity type. End with the `Assistant`."""
    labels: set[tuple[str, ...]] = set()
    types: set[str] = set()
    named: list[tuple[str, EntityList]] = []
    for item in items:
        if isinstance(item, EntityList) and item.entity:
            named.append((clean(item.entity), item))
            continue
        if isinstance(item, Example):
            labels.add(item.intents)
            types.update(clean(span.entity) for span in item.entities)
        yield item
    project = _project_folder(source)
    if unmarked := {name for name, _ in named} - types:
        types |= unmarked.intersection(_declared_types(project, source))
    yield from (each for name, each in named if name in types)
    retrieval = _retrieval_intents(labels, source)
    if unused := sorted(unmarked - types):
        source.warnings.append(
            f"{source.name}: lookups and regexes that are not named after an entity type are not used: "
            f"{some(unused, quote)}. For one to give entities, mark an example with its name, or list it under "
            "`entities` in domain.yml."
        )
    config = next((_sections(path, source) for path in _yaml_files(project, "config")), {})
    steps = _pipeline(config)
    yield _duckling_values(steps, _scalar(config.get("language")))
    yield Assistant(retrieval, tuple(_bypass_warnings(steps, types)))


def _bypass_warnings(pipeline: Sequence[_Step], types: Collection[str]) -> Iterator[str]:
    """Warn of what a Rasa pipeline does that a model trained on its data will not."""
    # Rasa's own components may be given by their import paths too. All others have to be.
    custom = [each.name for each in pipeline if "." in each.name and not each.name.startswith("rasa.")]
    own = dict.fromkeys((each.name.rpartition(".")[2], each.dimensions) for each in pipeline)
    for name, dimensions in own:
        if name == _FALLBACK:
            yield (
                f"{_BYPASSED} its {name} is bypassed. For answers of nlu_fallback, train with --reject-rate, such as "
                "0.05, or name the intent of your out-of-scope examples with --oos-label."
            )
        elif name == _SPACY or name in _DUCKLING:
            unfilled = [each for each in dimensions if name == _SPACY or each not in _DIMENSIONS]
            if unfilled or (name == _SPACY and not dimensions):
                yield f"{_BYPASSED} its {name} is bypassed. {_unfilled_types(unfilled, types)}"
    if custom:
        yield f"{_BYPASSED} its custom components are bypassed, with any entities they find: {some(custom, quote)}."


def _unfilled_types(dimensions: Sequence[str], learned: Collection[str]) -> str:
    """Say which of a pretrained extractor's entity types will no longer be filled."""
    advice = "Mark them in the examples or give them a regex, and parse their values in an action."
    if not dimensions:
        return f"Its entity types, such as PERSON and GPE, will not be filled. {advice}"
    if missing := [name for name in dimensions if name not in learned]:
        return f"These entity types will not be filled: {some(missing, quote, shown=20)}. {advice}"
    return f"The data has its entity types, {some(dimensions, quote)}, but their values will be the text as typed."


def _retrieval_intents(labels: Iterable[tuple[str, ...]], source: Source) -> tuple[str, ...]:
    """Find the retrieval intents, such as `faq` for `faq/hours`, and warn of them."""
    several = source.options.multi_label
    names = {name for each in labels for name in (separate_intents(*each) if several else [normalise_label(*each)])}
    full = sorted(name for name in names if name.count("/") == 1 and all(name.split("/")))
    if full:
        source.warnings.append(
            f"{source.name}: retrieval intents keep their full names, but for Rasa's route, which answers with the "
            f"part before the slash: {some(full, quote)}."
        )
    return tuple(sorted({name.split("/")[0] for name in full}))


def _project_folder(source: Source) -> Path:
    """Find the folder with config.yml or the domain: the source's own, or the one that holds `data`."""
    path = Path(os.path.abspath(source.path))  # noqa: PTH100, as `resolve` would follow a link out of the project
    own = path if source.is_folder else path.parent
    above = [folder.parent for folder in (own, *own.parents[: _DEPTH - 1]) if folder.name == "data"]
    return next((folder for folder in (own, *above) if _yaml_files(folder, "config", "domain")), own)


def _yaml_files(folder: Path, *stems: str) -> list[Path]:
    paths = (folder / f"{stem}{suffix}" for stem in stems for suffix in (".yml", ".yaml"))
    return list(filter(os.path.isfile, paths))


def _sections(path: Path, source: Source) -> dict[str, Any]:
    """Read the top-level keys of a settings file. One that cannot be read gets a warning, and is empty."""
    try:
        file = Source(path, source.options)
        return {key: value for document in compose(file.text, file.name) for key, value in members_of(document)}
    except UserError as error:
        source.warnings.append(f"{str(error).strip()} It is passed over.")
        return {}


def _scalar(node: Any) -> str:
    return node.value if node is not None and node.id == "scalar" else ""


def _names(node: Any) -> list[str]:
    """List the names in a YAML list. An item with settings, such as an entity with roles, has its name as a key."""
    plain = [item.value for item in items_in(node) if item.id == "scalar"]
    return plain + [key for item in items_in(node) for key, _ in members_of(item)]


def _declared_types(project: Path, source: Source) -> list[str]:
    """List the entity types that the domain declares."""
    paths = [*_yaml_files(project, "domain"), *sorted(project.glob("domain/**/*.y*ml"))]
    return [clean(name) for path in paths for name in _names(_sections(path, source).get("entities"))]


def _duckling_values(pipeline: Sequence[_Step], language: str) -> Values:
    """Find what the pipeline has Duckling find, and the locale: Duckling's, or else the assistant's language."""
    steps = [step for step in pipeline if step.name.rpartition(".")[2] in _DUCKLING]
    names = (name for step in steps for name in step.dimensions or _DIMENSIONS)
    locale = next((step.locale for step in pipeline if step.locale), language)
    return system_values({name: _DIMENSIONS[name] for name in names if name in _DIMENSIONS}, language_code(locale))


def _pipeline(config: dict[str, Any]) -> list[_Step]:
    """Read the components in config.yml. Of Rasa's default pipeline, only its fallback classifier is listed."""
    is_null = "pipeline" not in config or config["pipeline"].value in ("", "null", "~")
    if is_null and config.keys() & {"pipeline", "policies", "recipe"}:
        return [_Step(_FALLBACK)]  # Rasa fills in a default pipeline, which ends with it
    steps = (dict(members_of(step)) for step in items_in(config.get("pipeline")))
    return [_Step(_scalar(s.get("name")), tuple(_names(s.get("dimensions"))), _scalar(s.get("locale"))) for s in steps]
