"""Finding the one export in a file, zip or folder, and reading some of its languages."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ensemble_search.data.dataset import Item
from ensemble_search.data.exports.agent import Agent, OneLanguage, is_same_language
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.files import Source
from ensemble_search.data.languages import language_code, language_codes
from ensemble_search.data.messages import counted, printable, quote, some
from ensemble_search.errors import UserError

BLOB = "is Dialogflow CX's binary export. Export the agent again, with JSON as its data format."
_MAX_LANGUAGES = 200
"""More exports than this cannot be the languages of one, so they are refused unread."""
_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet", ".qna", ".zip")


@dataclass(frozen=True)
class Platform:
    name: str
    find: Callable[[Bundle], list[str]]
    """The path of each of its exports: a file's, or a folder's with a slash at its end."""
    read: Callable[[Bundle, str, Agent], None]
    joins: bool = False
    """Whether several files are the parts of one export."""


def recognises(platforms: Sequence[Platform], source: Source) -> bool:
    return bool(_find(platforms, Bundle(source)))


def read(platforms: Sequence[Platform], source: Source) -> Iterator[Item]:
    """Find the one export in a source, and yield the examples and lists of the languages that are wanted."""
    bundle = Bundle(source)
    found = _find(platforms, bundle)
    if not found:
        raise _no_export_error(bundle)
    if len(found) > 1:
        raise _several_exports_error(source, [path for paths in found.values() for path in paths])
    [(platform, paths)] = found.items()
    if len(paths) > _MAX_LANGUAGES and not platform.joins:
        raise _several_exports_error(source, paths)
    agents: dict[str, Agent] = {}
    for path in paths:
        platform.read(bundle, path, agents.setdefault(paths[0] if platform.joins else path, Agent()))
    sizes = sum((agent.sizes for agent in agents.values()), Counter[str]())
    default = agents[paths[0]].language if len(paths) == 1 else ""
    languages = _choose_languages(source, sizes, language_code(default))
    parts = [OneLanguage(_agent_of(language, agents, source), language) for language in languages]
    warnings = [*_left_out_language_warnings(sizes, languages)]
    warnings += (warning for part in parts for warning in part.warnings(platform.name))
    if tables := [path for path in bundle.paths if path.lower().endswith(_TABLES)]:
        warnings.append(f"read the export of {platform.name} in it, and not {some(tables, quote)}.")
    source.warnings += [f"{source.name}: {warning}" for warning in warnings]
    if not sizes:
        raise UserError(f"{source.name} is an export of {platform.name}, but it has no example utterances.")
    for part in parts:
        yield from part.items()


def _find(platforms: Sequence[Platform], bundle: Bundle) -> dict[Platform, list[str]]:
    """Find each platform's exports, and take their files out of `bundle.paths`."""
    found = {}
    for platform in platforms:
        if paths := platform.find(bundle):
            found[platform] = paths
            # So that no later platform opens the other files of this export, such as its webhooks.
            taken = tuple(paths)
            bundle.paths = [path for path in bundle.paths if not path.startswith(taken)]
    return found


def _choose_languages(source: Source, sizes: Counter[str], default: str) -> list[str]:
    """Choose the languages that were asked for, or else the default, or else the one with most utterances.

    Those that the export lacks may still be the traffic's, so one that it has is enough.
    """
    codes = sorted(set(sizes) - {""}, key=lambda code: (-sizes[code], code != "en-us", code[:2] != "en", code))
    asked = language_codes(source.options.language)
    chosen: list[str] = []
    for wanted in asked or [default]:
        near = [wanted] if wanted in codes else [code for code in codes if is_same_language(code, wanted)]
        if near and not any(is_same_language(near[0], code) for code in chosen):
            chosen.append(near[0])
    if asked and codes and not chosen:
        raise UserError(
            f"{source.name} has no utterances in --language {quote(','.join(asked))}. Its languages: "
            f"{some(codes, printable, shown=_MAX_LANGUAGES)}."
        )
    return chosen or codes[:1] or [""]


def _agent_of(language: str, agents: dict[str, Agent], source: Source) -> Agent:
    paths = [path for path, agent in agents.items() if agent.sizes[language] or agent.sizes[""]]
    if len(paths) > 1:
        raise _several_exports_error(source, paths)
    return agents[next(iter(paths or agents))]


def _left_out_language_warnings(sizes: Counter[str], languages: list[str]) -> Iterator[str]:
    others = sorted(code for code in sizes if code and not any(is_same_language(code, each) for each in languages))
    if others:
        listed = some(others, lambda code: f"{printable(code)} ({sizes[code]:,})", shown=_MAX_LANGUAGES)
        total = counted(sum(sizes[code] for code in others), "utterance")
        read = printable(" and ".join(languages))
        yield f"read the language {read}, and left out {total} in {listed}. --language picks others, or several."


def _several_exports_error(source: Source, paths: list[str]) -> UserError:
    advice = "Give the path of one." if source.is_folder else "Unpack it, and give the path of one."
    return UserError(f"{source.name} holds several exports: {some([path or '.' for path in paths], quote)}. {advice}")


def _no_export_error(bundle: Bundle) -> UserError:
    """Make the error for a zip with no export. Any other file or folder goes on to the other readers."""
    name = bundle.source.name
    if blobs := bundle.candidates(".blob"):
        return UserError(f"{bundle.name(blobs[0])} {BLOB}")
    return UserError(
        f"{name} is a zip, but not a workbook or an export with intents. Its files: "
        f"{some(bundle.paths, quote) or 'none'}. Unpack it, and give the file or folder that has the examples."
    )
