"""The encoders and files that recipes name: fetched once, kept in the run, and offered to the workers."""

from collections.abc import Sequence
from pathlib import Path

from ensemble_search.cluster.supplies import Source
from ensemble_search.errors import UserError
from ensemble_search.files import file_digest, folder_digests
from ensemble_search.progress import say
from ensemble_search.run import Run
from trainables import hub
from trainables.catalog import AnyRecipe
from trainables.ciba.vectors import VectorsError, check_vectors


class Pretrained:
    def __init__(self, run: Run, base: Path, texts: Sequence[str]) -> None:
        """A relative path is looked for beside `base` first. Int8 encoders and word vectors are tried on `texts`."""
        self._run, self._base, self._texts = run, base, texts
        self._failed: dict[str | None, UserError] = {}
        self.found: dict[str, Source] = {}

    @property
    def hashes(self) -> dict[str, str]:
        return {name: f"{source.key} exact" if source.exact else source.key for name, source in self.found.items()}

    def must_fetch(self, recipe: AnyRecipe) -> bool:
        name = recipe.pretrained
        return name is not None and name not in {*self.found, *self._failed} and not self._run.find_encoder(name)

    def require(self, recipe: AnyRecipe) -> None:
        """An encoder that has failed once is not tried again."""
        if recipe.pretrained in self._failed:
            raise self._failed[recipe.pretrained]
        if recipe.pretrained and recipe.pretrained not in self.found:
            try:
                self.found[recipe.pretrained] = self._encoder(recipe.pretrained)
            except UserError as error:
                self._failed[recipe.pretrained] = error
                raise
        for name in set(recipe.files) - set(self.found):
            self.found[name] = self._file(name)

    def _encoder(self, name: str) -> Source:
        local = self._local(name)
        # A user's folder may have changed since the last search. A download is kept, so that resuming works offline.
        key = None if local.is_dir() else self._run.find_encoder(name)
        try:
            if key is None:
                say(f"Fetching the encoder {name}")
                key = self._run.store_encoder(name, lambda to: hub.prepare(str(local) if local.is_dir() else name, to))
            folder = self._run.encoder(key)
            agreement = hub.check_fast_form(folder, self._texts)
        except hub.DownloadError as error:
            raise UserError(f"{error} --preset compact needs no download, nor does --members tfidf.") from error
        except hub.EncoderError as error:
            raise UserError(str(error)) from error
        exact = agreement is not None and agreement < hub.MIN_AGREEMENT
        return Source(folder, key, folder_digests(folder), is_folder=True, exact=exact)

    def _file(self, name: str) -> Source:
        path = self._local(name)
        try:
            check_vectors(path, self._texts)
        except VectorsError as error:
            raise UserError(str(error)) from error
        key = file_digest(path)
        return Source(path.absolute(), key[:24], {path.name: key}, is_folder=False)

    def _local(self, name: str) -> Path:
        path = Path(name).expanduser()
        return self._base / path if (self._base / path).exists() else path
