"""A model's lists, patterns and synonyms, with what its training rows showed of how far a match can be trusted."""

from collections.abc import Sequence

import regex

from trainables.entity_lists.entity_list import EntityList
from trainables.entity_lists.matcher import ListMatcher
from trainables.spans import Span
from trainables.tags import Found, tokenise
from trainables.text import without_accents
from trainables.value import Frozen

PRIOR_TRUST = 0.97
"""The trust in a list that no training row confirms or contradicts."""
# However sure the taggers are that a match is no entity, they divide its odds by no more than 6.
_BENEFIT_OF_DOUBT = 0.2
# A code such as LOW that is typed without its capitals needs the taggers' support, of over a third.
_TRUST_WITHOUT_CAPITALS = 0.6
_LONGEST_CODE = 5
# Without its accents, a name this short may well be another word, as Pará is "para".
_SHORT_NAME = 4
_LETTER = regex.compile(r"[\p{L}\p{N}]")
_LONG_WORD = regex.compile(r"\p{Lu}{2,}")
_SENTENCE_END = regex.compile(r"(?r)(?:^|[.!?:])\W*$")
# Everyday English words, many of which are also names of people, places, brands or codes. A few hundred training rows
# need not hold them. The list is model-written.
_EVERYDAY = """
a about after again all also am an and any are as ask at back bad be been before best better big bill book both but buy
by bye call can care change check come cool could day deal dear did do does done down each early easy else end enough
even ever every fair far fast feel few find fine first for free friend from fun get give glad go going good got great
had happy hard has have he hello help her here hey hi high him his home hope how i if in is it its job just keep kind
know last late later left less let life like little live long look lot love luck made make man many mark may me mean
might mind mine miss mobile more morning most much must my name near need never new next nice night no none normal not
now of off oh ok okay old on once only open or order other our out over page pay people perfect place plan play please
put read reading ready real really right said sale same say see send set she should show so some soon sorry split start
still stop such super sure take talk tell than thank thanks that the their them then there these they thing think this
those time to too top try up us use very wait want was way we welcome well were what when where which who why will wish
with work worth would wow wrong yes yet you your
"""
EVERYDAY_WORDS = frozenset(_EVERYDAY.split())


class Reliability(Frozen):
    """How far the matches of one entity type's list can be trusted."""

    has_examples: bool = False
    values: float = PRIOR_TRUST
    """The chance that a listed value is that entity where it occurs."""
    patterns: float = PRIOR_TRUST
    ambiguous: tuple[str, ...] = ()
    """The phrases that match, and that training rows use for something else."""
    codes_lose_capitals: bool = False
    """Whether rows mostly mark the list's codes, such as LOW, where they are typed without their capitals."""


class Gazetteer(Frozen):
    """The entity lists that a model stores, with the reliability of each."""

    lists: tuple[EntityList, ...] = ()
    reliability: dict[str, Reliability] = {}  # noqa: RUF012, as pydantic copies it
    """For each type that has a list."""


def phrase(text: str) -> str:
    """Normalise a text, so that two spellings of the same match are equal."""
    return " ".join(token.word for token in tokenise(text))


def plain_phrase(text: str) -> str:
    """Normalise a text as `phrase` does, and take off its accents."""
    return without_accents(phrase(text))


def is_code(spelling: str) -> bool:
    """Whether a spelling is a few capital letters, as tickers and airports' codes are."""
    return len(spelling) <= _LONGEST_CODE and spelling.isalpha() and spelling.isupper()


def is_bare(text: str, span: Span) -> bool:
    """Whether the span is all that the text says, as in an answer to a form."""
    return not (_LETTER.search(text, 0, span.start) or _LETTER.search(text, span.end))


class Lookup:
    """Matches a gazetteer's lists, and judges the matches."""

    def __init__(self, gazetteer: Gazetteer, matcher: ListMatcher | None = None) -> None:
        self.matcher = matcher or ListMatcher(gazetteer.lists)
        self._reliability = gazetteer.reliability
        self._ambiguous = {entity: set(each.ambiguous) for entity, each in gazetteer.reliability.items()}
        self._lists = gazetteer.lists

    def value(self, entity: str, text: str) -> str | None:
        """Look up the canonical value, if a synonym applies. A plain lookup value stays as it was typed."""
        value = self.matcher.canonical(entity, text) if self._lists else None
        return value if value and any(each.values.get(value) for each in self._lists) else None

    def is_ordinary(self, text: str, match: Span) -> bool:
        """Whether a match is a word with other uses, and is not written as the name that the list has."""
        typed = text[match.start : match.end]
        words = phrase(typed)
        has_examples = self._reliability[match.entity].has_examples
        ambiguous = words in self._ambiguous[match.entity]
        if match.value is None or not (ambiguous or words in EVERYDAY_WORDS or self._is_respelt(words, match)):
            return ambiguous
        if typed.lower() in self._spellings(match):  # so it is no name, and a capital says nothing
            return has_examples
        # A sentence's first word has a capital anyway.
        opens = typed.istitle() and not is_bare(text, match) and _SENTENCE_END.search(text, 0, match.start)
        if opens or _is_shouted(text, match):
            return True
        return (typed == typed.lower() and has_examples) or self._is_recased(text, match)

    def is_overruled(self, text: str, match: Span, rivals: Sequence[Span]) -> bool:
        """Whether rows use a match's words for something else, and a rival takes them for another type."""
        taken = any(each.entity != match.entity and each.overlaps(match) for each in rivals)
        return taken and phrase(text[match.start : match.end]) in self._ambiguous[match.entity]

    def confidence(self, text: str, match: Span, support: float, suits_intent: bool) -> float:
        """Estimate the chance that a match is an entity. `support` is the taggers' probability of its type."""
        reliability = self._reliability[match.entity]
        trust = reliability.patterns if match.value is None else reliability.values
        is_out_of_place = reliability.has_examples and not suits_intent and self._is_recased(text, match)
        if is_out_of_place or self.is_ordinary(text, match):
            return 0.0
        if not reliability.has_examples:
            return trust
        if not reliability.codes_lose_capitals and self._lacks_its_capitals(text, match):
            trust = min(trust, _TRUST_WITHOUT_CAPITALS)
        odds = (support + _BENEFIT_OF_DOUBT) / (1 - support + _BENEFIT_OF_DOUBT)
        return trust * odds / (trust * odds + 1 - trust)

    def _is_recased(self, text: str, match: Span) -> bool:
        """Whether a match differs in case from a spelling in the list, and otherwise at most in its accents."""
        typed = without_accents(text[match.start : match.end])
        listed = [without_accents(each) for each in self._spellings(match)]
        return typed not in listed and typed.casefold() in map(str.casefold, listed)

    def _is_respelt(self, words: str, match: Span) -> bool:
        """Whether a short match has other accents than the list gives it. The dot of an i is none."""
        if len(words) > _SHORT_NAME or not words.isalpha():
            return False
        return _with_plain_i(words) not in (_with_plain_i(phrase(each)) for each in self._spellings(match))

    def _lacks_its_capitals(self, text: str, match: Span) -> bool:
        """Whether a word is listed only in capitals, and nothing in the text sets it apart as that code."""
        typed = text[match.start : match.end]
        if not is_code(typed.upper()) or (typed.isupper() and not _is_shouted(text, match)):
            return False
        alike = [each for each in self._spellings(match) if each.casefold() == typed.casefold()]
        return bool(alike) and all(map(str.isupper, alike)) and not is_bare(text, match)

    def _spellings(self, match: Span) -> tuple[str, ...]:
        """List a match's value and its synonyms, as the list spells them."""
        own = (each.values for each in self._lists if each.entity == match.entity)
        return (match.value, *(one for each in own for one in each.get(match.value, ()))) if match.value else ()


def _is_shouted(text: str, match: Span) -> bool:
    """Whether a text has several words besides a match, and all in capitals, so that the match's own say nothing."""
    return text.isupper() and len(_LONG_WORD.findall(f"{text[: match.start]} {text[match.end :]}")) > 1


def _with_plain_i(words: str) -> str:
    return words.replace("\u0131", "i").replace("i\u0307", "i")


def merged(tagged: Sequence[Found], matched: Sequence[Found], matches: Sequence[Span]) -> list[Found]:
    """Merge the taggers' spans with the likely matches, in text order and with no overlap.

    A match replaces the spans that it covers or is surer than, unless their own type's list confirms them.
    """
    confirmed = {match[:3] for match in matches}
    kept = list(tagged)
    settled: list[Found] = []
    for new in sorted(matched, key=lambda each: (each.span.start - each.span.end, -each.confidence)):
        if any(new.span.overlaps(each.span) for each in settled):
            continue
        rivals = [each for each in kept if new.span.overlaps(each.span)]
        if same := [each for each in rivals if each.span[:3] == new.span[:3]]:
            new = Found(same[0].span, max(new.confidence, same[0].confidence))
        elif not all(_gives_way(each, new, each.span[:3] in confirmed) for each in rivals):
            continue
        kept = [each for each in kept if each not in rivals]
        settled.append(new)
    return sorted([*kept, *settled], key=lambda each: each.span.start)


def _gives_way(tagged: Found, match: Found, confirmed: bool) -> bool:
    """Whether a match replaces a tagger's span that it overlaps."""
    covered = match.span.start <= tagged.span.start and tagged.span.end <= match.span.end
    if confirmed:
        return covered and tagged.span[:2] != match.span[:2]
    return covered or match.confidence > tagged.confidence
