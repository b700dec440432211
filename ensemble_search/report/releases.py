"""What `promote`, `status` and `explain` print."""

from collections.abc import Sequence

from ensemble_search.data.messages import counted, printable
from ensemble_search.evaluation import wording
from ensemble_search.evaluation.wording import excerpt, percent, short_name
from ensemble_search.report.comparison import gain_table
from ensemble_search.report.table import section, table
from ensemble_search.run.labels import Batch
from ensemble_search.run.messages import Week
from ensemble_search.run.releases import Release
from ensemble_search.traffic.check import ChangedText, Check
from ensemble_search.traffic.explanation import Explanation
from ensemble_search.traffic.status import Status

_TEXTS_SHOWN = 10
_WEEKS_SHOWN = 12
_WORDS_SHOWN = 6
_LABELLED_BY = {"llm": "labelled by an LLM", "feedback": "from feedback", "description": "a description"}


def render_check(check: Check) -> str:
    lines = [check.basis]
    gains = {"Traffic served rightly": check.traffic, "Accuracy": check.shared, "Entity F1": check.entities}
    if any(gains.values()):
        lines += ["", *gain_table(gains, "live", "latest")]
    lines += _text_lines("Texts that were wrong and are now right", check.fixed)
    lines += _text_lines("Texts that were right and are now wrong", check.broken)
    lines += _text_lines("Earlier rows that it has unlearned", check.unlearned)
    if check.reasons:
        lines += ["", "The check refuses the latest model:", *(f"  {printable(each)}" for each in check.reasons)]
    return "\n".join(lines)


def _text_lines(title: str, texts: Sequence[ChangedText]) -> list[str]:
    rows = [
        [*(short_name(name or "(rejected)") for name in (each.label, each.old, each.new)), excerpt(each.text, 100)]
        for each in texts[:_TEXTS_SHOWN]
    ]
    return section(title, len(texts), ["label", "live", "latest", "text"], rows, "<<<<") if texts else []


def render_status(status: Status) -> str:
    live = status.live[:12] if status.live else "none yet; `promote` or the first `serve` makes one live"
    latest = status.latest[:12] if status.latest else "none yet"
    if status.latest and status.live:
        latest += " (live)" if status.latest == status.live else " (not live; `promote` checks it)"
    lines = [f"Live:   {live}", f"Latest: {latest}"]
    if status.untrained:
        lines.append(f"Waiting for `retrain`: {counted(status.untrained, 'change')}")
    header = ["model", "date (UTC)", "intents", "rows", "accuracy", "served rightly", ""]
    standing = [each for each in status.releases if not each.rolled_back]
    rows = [_release_row(each, is_live=each is standing[-1]) for each in status.releases]
    lines += section("Releases", len(rows), header, rows, "<<>>>><")
    header = ["batch", "date (UTC)", "kind", "labels", "name", ""]
    lines += section("Batches of labels", len(status.labels), header, list(map(_batch_row, status.labels)), "><<><<")
    if weeks := status.weeks[-_WEEKS_SHOWN:]:
        header = ["week of", "messages", "served rightly", "rejected", "handed on", "labels given"]
        lines += ["", "Traffic", *table([header, *map(_week_row, weeks)], "<>>>>>")]
    return "\n".join(lines)


def _release_row(release: Release, is_live: bool) -> list[str]:
    notes = {"live": is_live, "forced": release.forced, "rolled back": release.rolled_back}
    return [
        release.id[:12],
        f"{release.date:%Y-%m-%d %H:%M}",
        f"{release.intents:,}",
        f"{sum(release.rows.values()):,}",
        percent(release.accuracy, 1),
        percent(release.served_rightly, 1),
        ", ".join(note for note, holds in notes.items() if holds),
    ]


def _batch_row(batch: Batch) -> list[str]:
    note = "forgotten" if batch.forgotten else f"unused: given for {batch.other_data}" if batch.other_data else ""
    return [str(batch.id), f"{batch.date:%Y-%m-%d %H:%M}", batch.kind, f"{batch.labels:,}", batch.name, note]


def fallback_notes(weeks: Sequence[Week]) -> list[str]:
    """Tell a search's report what share of each week's messages the fallback answered, if it answered any."""
    served = [week for week in weeks if week.messages][-_WEEKS_SHOWN:]
    shares = ", ".join(f"{percent(week.handed_on, 1)} from {week.week}" for week in served)
    return [f"Handed on to the fallback, by week: {shares}."] if any(week.handed_on for week in served) else []


def _week_row(week: Week) -> list[str]:
    right = f"{percent(week.served_rightly, 0)} of {week.judged:,}" if week.judged else "-"
    shares = percent(week.rejected, 1), percent(week.handed_on, 1)
    return [week.week, f"{week.messages:,}", right, *shares, f"{week.labels:,}"]


def render_explanation(explanation: Explanation) -> str:
    prediction = explanation.prediction
    if explanation.why_rejected:
        lines = [printable(f"No intent. {explanation.why_rejected}")]
    else:
        intents = [each["intent"] for each in prediction.get("intents", ())] or [prediction["intent"] or ""]
        why = "you gave it this label" if "source" in prediction else f"confidence {prediction['confidence']:.2f}"
        lines = [printable(f"Intent: {wording.listed(intents)} ({why})")]
    words = sorted(explanation.words, key=lambda each: -abs(each.weight))[:_WORDS_SHOWN]
    if words and explanation.guess:
        title = f"Words that counted for (+) or against (-) {printable(short_name(explanation.guess))}"
        lines += ["", title, *table([[f"{each.weight:+z.2f}", excerpt(each.word, 60)] for each in words], "><")]
    rows = [
        [f"{each.similarity:.2f}", short_name(each.intent), excerpt(each.text, 100), _LABELLED_BY.get(each.pick, "")]
        for each in explanation.nearest
    ]
    if rows:
        lines += ["", "Nearest labelled texts", *table([["similarity", "label", "text", ""], *rows], "><<<")]
    return "\n".join(lines)
