"""Finding a model's folder, and checking that it is whole."""

from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.model.manifest import MANIFEST, Manifest
from ensemble_search.storage import stored
from ensemble_search.storage.files import file_digest, readable
from trainables.entity_lists.entity_list import LISTS_FILE, parse_lists

_REMEDY = "Copy the whole model folder again, or run the search again to rewrite it."


def find_model(path: Path) -> Path:
    """Find the model's folder. `path` is that folder, or a run that holds it."""
    for folder in map(readable, (path, path / "model")):
        if (folder / MANIFEST).is_file():
            return folder
    if not path.exists():
        raise UserError(f"The model {path} does not exist. Give a model folder, or a run that holds one.")
    if (path / "run.json").is_file() and not (path / "model").exists():
        raise UserError(f"The run {path} holds no model yet. Run its search again to finish it.")
    raise UserError(f"{path} is not a model: it has no {MANIFEST}. Give a model folder, or a run that holds one.")


def read_manifest(folder: Path) -> Manifest:
    return stored.load(folder / MANIFEST, Manifest, _REMEDY)


def verify(folder: Path) -> Manifest:
    """Read a model's manifest with its entity lists, and check each file against its hash. A file may be a link."""
    manifest = read_manifest(folder)
    for name, expected in manifest.files.items():
        path = folder / name
        if not path.is_file():
            raise UserError(f"The model {folder} is damaged: {name} is missing. {_REMEDY}")
        if file_digest(path) != expected:
            raise UserError(f"The model {folder} is damaged: {name} does not match its hash. {_REMEDY}")
    if LISTS_FILE not in manifest.files:
        return manifest
    gazetteer = manifest.gazetteer.model_copy(update={"lists": parse_lists((folder / LISTS_FILE).read_bytes())})
    return manifest.model_copy(update={"gazetteer": gazetteer})
