"""Finding texts' entities. `Extractor.extract` serves selection, evaluation and serving alike."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import regex
from numpy.typing import NDArray

from ensemble_search.model.entities.edges import mend_edges
from ensemble_search.model.entities.tagging import Tagging, TagLogitsOf
from trainables.arrays import Flags, Floats, Ints
from trainables.entity_lists.gazetteer import EVERYDAY_WORDS, Lookup, is_bare, merged
from trainables.spans import Span
from trainables.tags import Found, Kind, TagSet, covered, token_counts, tokenise

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A text this short may be the answer to a form's question, and then its intent says nothing of its entities.
_BARE_WORDS = 4
# Where a script has no spaces, two characters count as a word.
_WORD = regex.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")
_UNLIKELY = 0.05
_UNSUITED = 0.25


class Extractor:
    """Finds entities with an ensemble of taggers, with lists and patterns, or with both."""

    def __init__(self, tagging: Tagging | None, lookup: Lookup) -> None:
        self.tagging, self.lookup = tagging, lookup
        tags = tagging.tags if tagging else TagSet()
        self._kinds = tags.kinds
        self._without_roles = TagSet(kinds=tuple(map(Kind, tags.entities)))
        self._types = {entity: position for position, entity in enumerate(tags.entities)}
        # Type n has the kinds from item n up to item n + 1.
        self._bounds = np.searchsorted([self._types[kind.entity] for kind in tags.kinds], range(len(self._types) + 1))
        # (intents, types + 1), the last for any type. An intent with few rows may well have one that they lack.
        self._chance_by_intent = np.array(
            [
                np.maximum([*np.isin(tags.entities, each.entities), bool(each.entities)], 1 / (each.rows + 1))
                for each in (tagging.profiles if tagging else ())
            ]
        )

    def extract(
        self,
        texts: Sequence[str],
        logits_of: TagLogitsOf,
        intents: Floats,
        rejected: Flags,
        matches: Sequence[Sequence[Span]] | None = None,
    ) -> list[list[Found]]:
        """Find the entities of clean texts, given their intents' probabilities and, if known, the lists' matches."""
        counts = token_counts(texts)
        matches = self.lookup.matcher.matches(texts) if matches is None else matches
        found: list[list[Found]] = [[] for _ in texts]
        chances = by_intent = np.ones((len(texts), 1))
        probabilities = np.zeros((counts.sum(), 0), dtype=np.float32)
        if tagging := self.tagging:
            by_intent = self._type_chances(intents, rejected)
            short = np.array([_is_short(text) for text in texts], dtype=bool)
            chances = np.where(short[:, None], 1.0, by_intent)
            probabilities = tagging.mean(logits_of, counts, needed=chances[:, -1] >= _UNLIKELY)
            for row, tagged in enumerate(self._decode_spans(tagging, texts, counts, probabilities, chances)):
                text = texts[row]
                mended = mend_edges(text, tagged, matches[row], tagging.edges) if tagged else ()
                found[row] = [each for each in mended if _is_kept(text, each, short[row], tagging.least_confidence)]
        has_roles = len(self._kinds) > len(self._types)
        for row, (text, end, count) in enumerate(zip(texts, counts.cumsum().tolist(), counts.tolist(), strict=True)):
            own = probabilities[end - count : end]
            if matches[row]:
                found[row] = self._merge_matches(text, found[row], matches[row], own, chances[row], by_intent[row])
            if has_roles:
                found[row] = [self._with_role(text, each, own) for each in found[row]]
        return found

    def _type_chances(self, intents: Floats, rejected: Flags) -> NDArray[np.float64]:
        """Return the chance that each text's intent has each type, (texts, types + 1). A rejected text may have any."""
        of_no_intent = np.maximum(0, 1 - intents.sum(axis=1, keepdims=True, dtype=np.float64))
        chances = intents @ self._chance_by_intent + of_no_intent
        chances[rejected] = 1
        return np.minimum(chances, 1)

    def _decode_spans(
        self, tagging: Tagging, texts: Sequence[str], counts: Ints, probabilities: Floats, chances: NDArray[np.float64]
    ) -> list[list[Found]]:
        """Decode tags into calibrated spans by type alone, so that doubt between two roles loses no entity."""
        plain = np.empty((len(probabilities), self._without_roles.size), dtype=np.float32)
        plain[:, 0] = probabilities[:, 0]
        factors = (chances[:, :-1] ** tagging.intent_weight).repeat(counts, axis=0)
        for first in 1, 2:
            plain[:, first::2] = np.add.reduceat(probabilities[:, first::2], self._bounds[:-1], axis=1) * factors
        decoded = self._without_roles.decode(texts, plain / plain.sum(axis=1, keepdims=True))
        calibrated = iter(tagging.calibration([each.confidence for row in decoded for each in row]).tolist())
        return [[Found(each.span, next(calibrated)) for each in row] for row in decoded]

    def _merge_matches(
        self,
        text: str,
        tagged: Sequence[Found],
        matches: Sequence[Span],
        probabilities: Floats,
        chances: NDArray[np.float64],
        by_intent: NDArray[np.float64],
    ) -> list[Found]:
        """Merge the taggers' spans of one text with those of its lists' matches that are likely."""
        ordinary = {match[:3] for match in matches if self._is_ordinary_word(text, match, by_intent)}
        tagged = [each for each in tagged if each.span[:3] not in ordinary]
        likely = [span for span, confidence in tagged if confidence > 0.5 and self._suits_intent(span, by_intent)]
        standing = (match for match in matches if not self.lookup.is_overruled(text, match, likely))
        weighed = (self._weigh_match(text, match, probabilities, chances) for match in standing)
        return merged(tagged, [each for each in weighed if each.confidence > 0.5], matches)

    def _weigh_match(self, text: str, match: Span, probabilities: Floats, chances: NDArray[np.float64]) -> Found:
        """Give a list's match a confidence, from the taggers' support and the text's intent."""
        support = (
            float(self._kind_probabilities(text, match, probabilities).sum()) if match.entity in self._types else 0.5
        )
        confidence = self.lookup.confidence(text, match, support, self._suits_intent(match, chances))
        return Found(match._replace(value=None), confidence)

    def _is_ordinary_word(self, text: str, match: Span, chances: NDArray[np.float64]) -> bool:
        """Say whether a match is a word that taggers may take for an entity only as it is listed, as in "Nice job"."""
        unsuited = not self._suits_intent(match, chances) and not is_bare(text, match)
        return unsuited and self.lookup.is_ordinary(text, match)

    def _suits_intent(self, match: Span, chances: NDArray[np.float64]) -> bool:
        return match.entity not in self._types or chances[self._types[match.entity]] >= _UNSUITED

    def _with_role(self, text: str, found: Found, probabilities: Floats) -> Found:
        """Give a span its likeliest role and group, or none in a tie. Doubt about them lowers its confidence."""
        span, confidence = found
        chances = self._kind_probabilities(text, span, probabilities).astype(np.float64)
        kind = self._kinds[self._bounds[self._types[span.entity]] + chances.argmax()]
        if (kind.role or kind.group) and self.tagging and self.tagging.counts_role_doubt:
            confidence *= float(chances.max() / chances.sum())
        return Found(Span(span.start, span.end, *kind), confidence)

    def _kind_probabilities(self, text: str, span: Span, probabilities: Floats) -> Floats:
        """Return the mean probability, over the span's tokens, of each kind of its type."""
        first, last = self._bounds[self._types[span.entity] :][:2]
        own = probabilities[covered(tokenise(text), span), 1 + 2 * first : 1 + 2 * last].mean(axis=0)
        return own[::2] + own[1::2]


def _is_short(text: str) -> bool:
    """Say whether a text has few words. Tokens would not do, as ann@example.com has many."""
    return not any(islice(_WORD.finditer(text), _BARE_WORDS, None))


def _is_kept(text: str, found: Found, is_short: bool, least: float) -> bool:
    """Say whether to keep a span: if it is `least` sure or, in a short text, unless it is an unsure everyday word."""
    if not is_short:
        return found.confidence >= least
    return found.confidence >= 0.5 or text[found.span.start : found.span.end].lower() not in EVERYDAY_WORDS
