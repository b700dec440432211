"""A policy with its members loaded. The class has only the public methods; the functions are for our own code."""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numpy as np

from ensemble_search.errors import UserError, needing_packages
from ensemble_search.forks import delaying_forks
from ensemble_search.model.dialogue import NO_STATE, DialogueState, allowed_intents, dialogue_state
from ensemble_search.model.entities.completion import Completer
from ensemble_search.model.entities.extractor import Extractor
from ensemble_search.model.excerpts import Evidence, Excerpt
from ensemble_search.model.folder import verify
from ensemble_search.model.held import HeldFiles
from ensemble_search.model.manifest import Manifest
from ensemble_search.model.policy import Decision, Policy
from ensemble_search.model.prediction import Entity, Findings, Prediction, as_entities, as_passage, blank, predictions
from ensemble_search.model.remote import local_model
from ensemble_search.storage.uri import Uri, locate
from ensemble_search.threads import one_blas_thread
from trainables.arrays import Flags, Floats, Ints
from trainables.encoders.encoder import Encoders
from trainables.entity_lists.gazetteer import Lookup
from trainables.member import Member, Tagger
from trainables.passages import is_long
from trainables.plugins.installed import PluginError
from trainables.tags import windows
from trainables.text import EDGE, MAX_CHARACTERS, MAX_TEXT_LENGTH, clean

_TEXTS_PER_PASS, _CHARACTERS_PER_PASS = 2048, 500_000
_LEAST_CHANCE = 0.002
_MOST_REREAD = 3000
"""About so many characters are read again, in the runs around a long text's best passages."""


class Classifier:
    """An intent classifier. Get one from `Classifier.load` or from `search`. Calls from several threads take turns.

    It can be pickled, as Ray and Spark do to send it to other processes. The pickle holds the whole model.
    """

    def __init__(self, manifest: Manifest, members: Mapping[str, Member | Tagger], encoders: Encoders) -> None:
        self.manifest, self.members, self.encoders = manifest, members, encoders
        self._extractor = Extractor(manifest.tagging, Lookup(manifest.gazetteer)) if manifest.finds_entities else None
        lookup = self._extractor.lookup if self._extractor else None
        self._completer = Completer(manifest, lookup) if manifest.given_types else None
        # By process id, since a child that is forked within a turn must not inherit that turn's lock.
        self._locks: defaultdict[int, Lock] = defaultdict(Lock)
        self._held: HeldFiles | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str] | Uri) -> "Classifier":
        """Open a model folder, or a run that holds one, by path or URI. Raises ValueError if missing or damaged."""
        with local_model(locate(path)) as folder:
            return _load_picklable(cls, folder, verify(folder))

    @property
    def intents(self) -> list[str]:
        """The intents' names, in the order of the columns of `predict_proba`."""
        return list(self.manifest.intents)

    def predict(
        self,
        texts: Iterable[str],
        *,
        now: str | datetime | None = None,
        among: Iterable[str] | None = None,
        expect: str | None = None,
    ) -> list[Prediction]:
        """Return a dict for each text, in order, with `text`, `intent`, `confidence`, `ranking` and `familiarity`.

        A model that finds entities adds `entities`, and a multi-label one `intents`. Old models lack `familiarity`.

        `now` is the user's time, which anchors dates. `among` lists the intents that can apply. `expect` is the entity
        type that the bot has just asked for, as "city" or "city:to". An unknown name raises ValueError.
        """
        texts = _as_list(texts, "predict")
        state = dialogue_state(self.manifest, now=now, among=among, expect=expect)
        return answer(self, texts, [state] * len(texts)).predictions

    def predict_proba(self, texts: Iterable[str]) -> Floats:
        """Return each intent's probability, (texts, intents), even for a rejected text. A blank text gets zeros."""
        texts = _as_list(texts, "predict_proba")
        probabilities = np.zeros((len(texts), len(self.manifest.intents)), np.float32)
        for rows in _nonblank_passes(texts):
            findings = self._decide([texts[row] for row in rows], tags=False, pins=True)
            probabilities[rows] = findings.decision.probabilities.clip(0, 1)
        return probabilities

    def __reduce__(self) -> tuple[Any, ...]:
        if self._held is None:
            raise TypeError("Only a classifier from Classifier.load or search can be pickled.")
        return _unpickle, (type(self), self.manifest.model_dump_json(), self._held.read())

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep the members to this thread during the block, and the encoders' vectors no longer."""
        with delaying_forks(), self._locks[os.getpid()], one_blas_thread():
            try:
                yield
            finally:
                self.encoders.forget()

    def _decide(
        self, sent: Sequence[str], allowed: Flags | None = None, *, tags: bool = True, pins: bool = False
    ) -> Findings:
        """Decide the intents of one pass of texts and, with `tags`, find their entities.

        With `pins`, a labelled text gets its label. Figures are made without, or they would only measure memory.
        """
        texts = list(map(clean, sent))  # as the readers did with the training texts
        manifest = self.manifest

        def tag_logits(name: str, rows: Ints) -> Floats:
            return scores(self.members[name], [texts[row] for row in rows.tolist()], tags=True)

        with self._turn():
            excerpts = self._excerpts(texts, allowed)
            read = [excerpts[row].text if row in excerpts else text for row, text in enumerate(texts)]
            decision = self._apply(manifest.policy, read, allowed)
            pinned = np.zeros(len(texts), dtype=bool)
            if pins:
                decision, pinned = _with_own_labels(manifest, texts, decision, allowed)
            entities: list[list[Entity]] = [[] for _ in texts]
            if tags and self._extractor and texts:
                matches = self._extractor.lookup.matcher.matches(texts)
                found = self._extractor.extract(texts, tag_logits, decision.probabilities, decision.rejected, matches)
                for row in excerpts if len(manifest.intents) > 1 else ():  # with one intent, no passage stands out
                    found[row] = manifest.pooling.trusted(texts[row], excerpts[row], found[row], matches[row])
                entities = [as_entities(*pair, self._extractor.lookup) for pair in zip(sent, found, strict=True)]
        passages = {row: as_passage(sent[row], each.start, each.end) for row, each in excerpts.items()}
        return Findings(decision, entities, pinned, passages)

    def _apply(self, policy: Policy, texts: list[str], allowed: Flags | None = None) -> Decision:
        """Decide the intents of clean texts that members can read at once."""
        characters, respelt = self.manifest.characters, _with_known_emoji(self.manifest, texts)

        def logits_of(name: str, rows: Ints) -> Floats:
            return scores(self.members[name], [respelt[row] for row in rows.tolist()])

        unknown = characters.are_unknown(texts, self._is_readable) if characters else None
        return policy.decide(logits_of, len(texts), len(self.manifest.intents), unknown, allowed)

    def _excerpts(self, texts: Sequence[str], allowed: Flags | None = None) -> dict[int, Excerpt]:
        """Choose an excerpt of each long one among clean texts, by row."""
        return {
            row: self._excerpt(text, None if allowed is None else allowed[row])
            for row, text in enumerate(texts)
            if is_long(text)
        }

    def _excerpt(self, text: str, allowed: Flags | None) -> Excerpt:
        policy = self.manifest.policy
        several = not policy.objective.competing
        evidence_of, glance_at = partial(self._evidence, policy.without_cascade(), allowed), None
        # Further requests need not be the best passages, so none is passed over.
        if len(policy.stages) > 1 and policy.tells_familiarity and not several:
            glance_at = partial(self._evidence, policy.with_stages(policy.stages[0]), allowed)
        self.encoders.forget()  # the last text's vectors stay, for its excerpt and its taggers
        return self.manifest.pooling.excerpt(text, evidence_of, glance_at, several)

    def _evidence(self, policy: Policy, allowed: Flags | None, passages: list[str]) -> Evidence:
        """Judge passages by how familiar they are, and how surely they have an allowed intent.

        The policy has one stage, as the scores of two stages compare only roughly.
        """
        intents = len(self.manifest.intents)
        decision = Decision.join([self._apply(policy, passages[some]) for some in _passes(passages)])
        found = policy.objective.indicators(decision.guesses, intents) & ~decision.rejected[:, None]
        mask = np.ones(intents, dtype=bool) if allowed is None else allowed
        evidence = np.log(decision.probabilities[:, mask].max(axis=1).astype(np.float64) + _LEAST_CHANCE)
        if policy.tells_familiarity:
            evidence += np.log(decision.familiarity + _LEAST_CHANCE) - decision.rejected
        else:
            evidence += np.mean([scores(self.members[name], passages).max(axis=1) for name in policy.members], axis=0)
        return Evidence(evidence, found & mask)

    def _is_readable(self, words: str) -> bool:
        """Say whether some encoder has a piece of these words. Without an encoder, the members can tell."""
        names = self.manifest.encoders
        return not names or any(self.encoders.has_piece_of(name, words) for name in names)


@dataclass(frozen=True)
class Answers:
    predictions: list[Prediction]
    stages: list[int]
    """The cascade stage that each text left at, from 0; -1 for a blank text."""


def load_model(folder: Path, device: str = "cpu", warm: bool = True) -> Classifier:
    """Load a model that cannot be pickled. Unless it is `warm`, encoders are built only when a text needs them."""
    return _load(Classifier, folder, verify(folder), device, warm)


def load_encoders(folder: Path) -> Classifier:
    """Load a model without its members, so that it can embed texts but not predict."""
    manifest = verify(folder)
    encoders = _encoders_of(folder, manifest, "cpu")
    encoders.open_all(manifest.encoders)
    return Classifier(manifest, {}, encoders)


def _encoders_of(folder: Path, manifest: Manifest, device: str) -> Encoders:
    paths = {name: folder.resolve() / inner for name, inner in manifest.encoders.items()}
    return Encoders(paths.__getitem__, device, exact=manifest.exact_encoders)


def _load_picklable(kind: type[Classifier], folder: Path, manifest: Manifest) -> Classifier:
    classifier = _load(kind, folder, manifest, "cpu", warm=True)
    classifier._held = HeldFiles(folder, manifest.files)
    return classifier


def _unpickle(kind: type[Classifier], fields: str, files: Mapping[str, bytes]) -> Classifier:
    manifest = Manifest.model_validate_json(fields)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in manifest.files:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(files[name])
        return _load_picklable(kind, Path(folder), manifest)


@delaying_forks()
@needing_packages("This model")
def _load(kind: type[Classifier], folder: Path, manifest: Manifest, device: str, warm: bool) -> Classifier:
    encoders = _encoders_of(folder, manifest, device)
    torch = sys.modules.get("torch")
    try:
        # A network draws random weights before its own are read, and the caller's generator must not move.
        with torch.random.fork_rng(devices=[]) if torch else nullcontext():
            members = {
                name: each.recipe.load(folder / each.folder, encoders, device)
                for name, each in manifest.members.items()
            }
    except PluginError as error:
        raise UserError(str(error)) from error
    # Encoders load on first use, and by then the folder may hold another model.
    if warm:
        for name, member in members.items():
            scores(member, ["你好" if manifest.language == "zh" else "hello"], tags=name in manifest.taggers)
        encoders.forget()
    else:
        encoders.open_all(manifest.encoders)
    return kind(manifest, members, encoders)


def scores(member: Member | Tagger, texts: Sequence[str], tags: bool = False) -> Floats:
    """Return a member's logits for the intents or, with `tags`, a tagger's for its tokens' tags."""
    if not tags:
        return cast(Member, member).logits(texts)
    return cast(Tagger, member).tag_logits([text[start:end] for text in texts for start, end in windows(text)])


def decide(classifier: Classifier, texts: Sequence[str]) -> Decision:
    """Decide the intents of texts that are not blank."""
    return Decision.join([classifier._decide(texts[some], tags=False).decision for some in _passes(texts)])


def excerpt_texts(classifier: Classifier, texts: Sequence[str]) -> list[str]:
    """Return what the members read of each text to decide its intent: all of it, clean, unless it is long."""
    cleaned = list(map(clean, texts))
    with classifier._turn():
        excerpts = classifier._excerpts(cleaned)
    return [excerpts[row].text if row in excerpts else text for row, text in enumerate(cleaned)]


def member_logits(classifier: Classifier, texts: Sequence[str]) -> dict[str, Floats]:
    """Return each of the policy's members' logits for every text, wherever it would leave the cascade."""
    found: dict[str, list[Floats]] = {name: [] for name in classifier.manifest.policy.members}
    for some in _passes(texts):
        cleaned = _with_known_emoji(classifier.manifest, excerpt_texts(classifier, texts[some]))
        with classifier._turn():
            for name, pieces in found.items():
                pieces.append(scores(classifier.members[name], cleaned))
    return {name: np.concatenate(pieces) for name, pieces in found.items()}


def decide_and_tag(classifier: Classifier, texts: Sequence[str]) -> tuple[Decision, list[list[Entity]]]:
    """Decide the intents of texts that are not blank, and find their entities, if the model finds any."""
    passes = [classifier._decide(texts[some]) for some in _passes(texts)]
    return Decision.join([each.decision for each in passes]), [row for each in passes for row in each.entities]


def answer(classifier: Classifier, texts: Sequence[str], states: Sequence[DialogueState] | None = None) -> Answers:
    """Predict any texts, blank ones too, each in its own state, and say at which stage each left the cascade."""
    manifest = classifier.manifest
    answered: dict[int, tuple[Prediction, int]] = {}
    for rows in _nonblank_passes(texts):
        some = [texts[row] for row in rows]
        own = [states[row] for row in rows] if states else [NO_STATE] * len(rows)
        findings = classifier._decide(some, allowed_intents(own, manifest.intents), pins=True)
        made = list(predictions(manifest, some, own, findings))
        if classifier._completer:
            for prediction, state in zip(made, own, strict=True):
                classifier._completer.complete(prediction, state)
        answered.update(zip(rows, zip(made, findings.decision.stages.tolist(), strict=True), strict=True))
    pairs = [answered.get(row) or (blank(manifest, text), -1) for row, text in enumerate(texts)]
    return Answers([prediction for prediction, _ in pairs], [stage for _, stage in pairs])


def characters_read(text: str) -> int:
    """Count the characters that members read to answer a text, which is a quick measure of its work."""
    length = min(len(text), MAX_TEXT_LENGTH)
    if length <= MAX_CHARACTERS and not is_long(text):
        return length
    return length + min(_MOST_REREAD, 6 * length)


def _with_own_labels(
    manifest: Manifest, texts: list[str], decision: Decision, allowed: Flags | None
) -> tuple[Decision, Flags]:
    """Give each text its own label, or else that of its spelling with the known emoji. Flag those that have one."""
    objective, respelt = manifest.policy.objective, _with_known_emoji(manifest, texts)
    alike = np.zeros(len(texts), dtype=bool)
    if respelt != texts:
        decision, alike = manifest.pinned.apply(respelt, decision, objective, allowed)
    decision, pinned = manifest.pinned.apply(texts, decision, objective, allowed)
    return decision, pinned | alike


def _with_known_emoji(manifest: Manifest, texts: list[str]) -> list[str]:
    return list(map(manifest.characters.respell, texts)) if manifest.characters else texts


def _as_list(texts: Iterable[str], method: str) -> list[str]:
    """Make a list of what `method` was given, or raise TypeError if it is not a sequence of strings."""
    # A table would give its columns' names. pandas and Polars have `columns`, Arrow and `datasets` `column_names`.
    if hasattr(type(texts), "columns") or hasattr(type(texts), "column_names"):
        raise TypeError(f'{method} takes a list of strings, not a table. Give it one column, such as table["text"].')
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(f"{method} takes a list of strings, not one {type(texts).__name__}. Write {method}([text]).")
    # An Arrow column gives scalars of its own.
    listed = texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)
    for position, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"{method} takes a list of strings, but item {position} is {type(text).__name__}.")
    return listed


def _nonblank_passes(texts: Sequence[str]) -> Iterator[list[int]]:
    """Yield the rows that are not blank, as many at a time as one pass takes."""
    rows = [row for row, text in enumerate(texts) if text.strip(EDGE)]
    return (rows[some] for some in _passes([texts[row] for row in rows]) if rows)


def _passes(texts: Sequence[str]) -> Iterator[slice]:
    """Slice texts into passes through the model, which bound its memory. No texts make one empty pass."""
    start = characters = 0
    for row, text in enumerate(texts):
        if row - start == _TEXTS_PER_PASS or characters > _CHARACTERS_PER_PASS:
            yield slice(start, row)
            start, characters = row, 0
        characters += len(text)
    yield slice(start, len(texts))
