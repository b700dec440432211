"""Which values a model is to resolve and to find, from the settings and the data."""

from collections.abc import Sequence

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.messages import printable, some
from ensemble_search.model.entities.kinds import Values, infer_kinds
from ensemble_search.planning.settings import Settings
from ensemble_search.values.locales import UNKNOWN, Locale


def plan_values(known: Dataset, settings: Settings, languages: Sequence[str]) -> Values:
    """Settle the locale, each entity type's kind, and what is found with no examples."""
    own, code = known.values.locale, next(iter(languages), UNKNOWN)
    # `--language en` picks an export's en-GB, and leaves it its region.
    if own and (not settings.language or own.startswith(f"{code}-")):
        code = own
    asked = Values(locale=str(Locale.of(code)), builtin=settings.builtin_kinds)
    if settings.no_entities:
        return asked
    inferred = Values(kinds=infer_kinds(asked.reader(languages), known.texts, known.entities))
    return Values.joined([inferred, known.values, asked])


def describe_values(values: Values) -> list[str]:
    """Say what will be resolved and found, if anything."""
    kinds = some(list(values.kinds.items()), lambda pair: f"{printable(pair[0])} as {pair[1]}", shown=20)
    said = [f"resolves {kinds}"] if kinds else []
    said += [f"finds {', '.join(values.builtin)} with no examples"] if values.builtin else []
    return [f"The model {', and '.join(said)}. Its locale is {printable(values.locale)}."] if said else []
