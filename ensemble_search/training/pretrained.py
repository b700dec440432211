"""The encoders and files that recipes name: fetched once, kept in the run, and offered to the workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ensemble_search.errors import UserError
from ensemble_search.planning.plan import Plan
from ensemble_search.progress import say
from ensemble_search.run.folder import Run
from ensemble_search.storage.files import file_digest
from trainables.catalog import AnyRecipe
from trainables.ciba.vectors import VectorsError, check_vectors
from trainables.encoders import hub
from trainables.encoders.download import DownloadError, EncoderError
from trainables.encoders.encoder import Encoder
from trainables.member import EncoderSize

_AGREEMENT_TEXTS = 64


class FetchError(UserError):
    """An encoder, or a file of the user's, cannot be had or cannot be used."""


@dataclass(frozen=True)
class SharedFile:
    """An encoder's folder, or one of the user's files, on the driver's machine."""

    path: Path
    key: str
    files: Mapping[str, str]
    """The hash of each file in the folder, or of the one file."""
    is_folder: bool
    exact: bool = False

    @property
    def identity(self) -> str:
        """What its results depend on: its content, and whether it runs in full precision."""
        return f"{self.key} exact" if self.exact else self.key


def exact_encoders(files: Mapping[str, SharedFile]) -> tuple[str, ...]:
    """Name the encoders that must run in full precision."""
    return tuple(name for name, source in files.items() if source.exact)


class Pretrained:
    def __init__(self, plan: Plan, run: Run) -> None:
        """Fetch what the user named, or a round cannot do without, so that it fails before Ray starts."""
        rows, config = plan.data.rows, plan.settings.config
        select = [text for text, fold in zip(rows.texts, rows.folds, strict=True) if fold == 0] or rows.texts
        self._texts = select[:: -(-len(select) // _AGREEMENT_TEXTS)]
        """Int8 encoders and word vectors are tried on these."""
        self._run, self._base = run, Path() if config is None else Path(config).parent
        self._failed: dict[str | None, FetchError] = {}
        self.found: dict[str, SharedFile] = {}
        self.sizes: dict[str, EncoderSize] = {}
        encoders = plan.config.encoders
        named = {encoders.small, encoders.large, encoders.bert, *(encoders.extra or ())} - {None}
        for each in plan.rounds:
            for recipe in (recipe for name in each.recipes for recipe in each.variants(name)):
                if not each.optional or recipe.files or recipe.pretrained in named:
                    self.require(recipe)

    @property
    def hashes(self) -> dict[str, str]:
        return {name: source.identity for name, source in self.found.items()}

    def cost(self, encoder: str) -> float:
        return Encoder(self.found[encoder].path, exact=self.found[encoder].exact).cost()

    def must_fetch(self, recipe: AnyRecipe) -> bool:
        name = recipe.pretrained
        return name is not None and name not in {*self.found, *self._failed} and not self._run.encoder_keys(name)

    def require(self, recipe: AnyRecipe) -> None:
        """Fetch the recipe's encoder and files. An encoder that has failed once is not tried again."""
        if recipe.pretrained in self._failed:
            raise self._failed[recipe.pretrained]
        if recipe.pretrained and recipe.pretrained not in self.found:
            try:
                encoder = self._fetch_and_check_encoder(recipe.pretrained)
            except FetchError as error:
                self._failed[recipe.pretrained] = error
                raise
            self.found[recipe.pretrained] = encoder
            self.sizes[recipe.pretrained] = Encoder(encoder.path, exact=encoder.exact).size()
        for name in set(recipe.files) - set(self.found):
            self.found[name] = self._check_vectors_file(name)

    def _fetch_and_check_encoder(self, name: str) -> SharedFile:
        stored = self._run.encoder_keys(name)
        try:
            key = self._store_encoder(name, stored)
            if stored and key not in stored:
                say(f"The encoder {name} differs from this run's copy, so the members that use it are trained again.")
            folder = self._run.encoder(key)
            agreement = hub.check_fast_form(folder, self._texts)
        except DownloadError as error:
            raise FetchError(f"{error} --preset compact needs no download, nor does --members tfidf.") from error
        except EncoderError as error:
            raise FetchError(str(error)) from error
        exact = agreement is not None and agreement < hub.MIN_AGREEMENT
        return SharedFile(folder, key, self._run.encoder_files(key), is_folder=True, exact=exact)

    def _store_encoder(self, name: str, stored: list[str]) -> str:
        """Give the key of the run's copy of an encoder, and make one if none of the `stored` will do."""
        local = self._local(name)
        # A user's folder may have changed since the last search. A download is kept, so resuming works offline.
        if local.is_dir() or not stored:
            say(f"Fetching the encoder {name}")
            return self._run.store_encoder(name, partial(hub.prepare, str(local) if local.is_dir() else name))
        keys = {self._run.encoder(key): key for key in stored}
        if current := hub.find_current(name, list(keys)):
            return keys[current]
        return self._run.store_encoder(name, partial(hub.prepare, name, copy=self._run.encoder(stored[0])))

    def _check_vectors_file(self, name: str) -> SharedFile:
        path = self._local(name)
        try:
            check_vectors(path, self._texts)
        except VectorsError as error:
            raise FetchError(str(error)) from error
        key = file_digest(path)
        return SharedFile(path.absolute(), key[:24], {path.name: key}, is_folder=False)

    def _local(self, name: str) -> Path:
        """Find a path of the user's. A relative one is looked for beside the config file first."""
        path = Path(name).expanduser()
        return self._base / path if (self._base / path).exists() else path
