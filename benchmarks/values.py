"""How often values are resolved rightly: NLU++'s marked spans, and the one date, time or duration of a sentence.

    python -m benchmarks.values FOLDER [--part development|unseen|all] [--wrong]

FOLDER has nlupp_banking.jsonl, dates_en.jsonl and dates_zh.jsonl. A hash of each text puts it in one of two parts, and
the grammar was written with only the development part in view.
"""

import argparse
import json
import zlib
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from ensemble_search.model.entities.kinds import infer_kinds
from ensemble_search.values.finding import find_values
from ensemble_search.values.forms import CALENDAR_KINDS, KINDS, ValueKind
from ensemble_search.values.reader import Reader, Reading
from ensemble_search.values.resolving import resolve_span
from trainables.spans import Span

NLUPP_NOW = datetime(2022, 3, 15, 9)
Row = dict[str, Any]


def read(path: Path, part: str) -> list[Row]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return [row for row in rows if part in ("all", ("development", "unseen")[zlib.crc32(row["text"].encode()) % 2])]


def resolved(reader: Reader, text: str, start: int, end: int, kind: ValueKind | None) -> Any:
    value = resolve_span(Reading(reader, text, NLUPP_NOW), start, end, kind) if kind else None
    return value.resolved if value else None


def marked_spans(rows: list[Row], shows_wrong: bool) -> None:
    """Resolve each span that has a value, as the kind that its type gets by itself from the marked texts."""
    reader = Reader("en-US")
    spans = [[Span(each["start"], each["end"], each["entity"]) for each in row.get("entities", ())] for row in rows]
    kinds = infer_kinds(reader, [row["text"] for row in rows], spans)
    print(f"NLU++ Banking. Kinds: {kinds}")
    right: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    against_tense = 0
    for row in rows:
        for span in (each for each in row.get("entities", ()) if each["expected"]):
            text, start, end, kind, expected = (
                row["text"],
                span["start"],
                span["end"],
                kinds.get(span["entity"]),
                span["expected"],
            )
            if expected.get("currency") == "ambiguous":  # its word for a sum with no currency
                expected["currency"] = None
            found, alone = (
                resolved(reader, text, start, end, kind),
                resolved(reader, text[start:end], 0, end - start, kind),
            )
            for name in expected["kind"], "all":
                right[name].append((found == expected, alone == expected))
            if found and found != expected and found["kind"] == expected["kind"] in ("date", "interval"):
                ours, theirs = (each.get("value") or each["from"] for each in (found, expected))
                against_tense += ours <= NLUPP_NOW.date().isoformat() < theirs
            if shows_wrong and found != expected:
                print(f"  {text[:start]}[{text[start:end]}]{text[end:]}: {found}, not {expected}")
    print(f"{'kind':10} {'spans':>6} {'in the sentence':>16} {'span alone':>11}")
    for name, results in sorted(right.items(), key=lambda item: -len(item[1])):
        within, alone_share = (100 * sum(column) / len(results) for column in zip(*results, strict=True))
        print(f"{name:10} {len(results):6} {within:16.1f} {alone_share:11.1f}")
    wrong = sum(not is_right for is_right, _ in right["all"])
    print(f"In {against_tense} of the {wrong} misses, the label is in the future and we read the sentence as past.")


def sentences(name: str, rows: list[Row], locale: str, shows_wrong: bool) -> None:
    """Find all kinds. A row is right if its dates, times and durations are just one that it allows, or none."""
    reader, right = Reader(locale), 0
    for row in rows:
        values = find_values(Reading(reader, row["text"], datetime.fromisoformat(row["now"])), KINDS)
        found = [each.resolved for each in values if each.resolved["kind"] in (*CALENDAR_KINDS, "duration")]
        is_right = len(found) == 1 and found[0] in row["any_of"] if row["any_of"] else not found
        right += is_right
        if shows_wrong and not is_right:
            print(f"  {row['text']} ({row['now']}): {found}, not {row['any_of']}")
    print(f"{name}: {100 * right / len(rows):.1f}% of {len(rows)} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=("development", "unseen", "all"), default="development")
    parser.add_argument("--wrong", action="store_true", help="Print each wrong answer.")
    arguments = parser.parse_args()
    marked_spans(read(arguments.folder / "nlupp_banking.jsonl", arguments.part), arguments.wrong)
    for name, locale in ("dates_en", "en-US"), ("dates_zh", "zh-CN"):
        sentences(name, read(arguments.folder / f"{name}.jsonl", arguments.part), locale, arguments.wrong)


if __name__ == "__main__":
    main()
