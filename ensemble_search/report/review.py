"""What `review` prints, and its file for a spreadsheet."""

from typing import Any

from ensemble_search.data.messages import counted
from ensemble_search.data.tables.guard import guarded_csv
from ensemble_search.evaluation.wording import excerpt, percent
from ensemble_search.model.policy import UNFAMILIAR
from ensemble_search.report.table import section
from ensemble_search.traffic.review import GROUPS_SHOWN, Review, ReviewRow


def spreadsheet(review: Review) -> bytes:
    """Write every column but the last, which says how a row was picked."""
    return guarded_csv([ReviewRow._fields[:-1], *(row[:-1] for row in review.rows)])


def figures(review: Review) -> dict[str, Any]:
    """Give what `--json` prints."""
    return {
        "texts": review.logs.total,
        "distinct": len(review.logs.texts),
        "sampled": review.logs.sampled,
        "labelled": review.labelled,
        "unfamiliar": review.drift and review.drift.unfamiliar,
        "rejected": review.rejected,
        "rows": [row._asdict() for row in review.rows],
        "groups": [
            {"texts": group.count, "words": group.words, "example": review.logs.texts[group.rows[0]]}
            for group in review.groups[:GROUPS_SHOWN]
        ],
        "warnings": review.warnings,
    }


def render(review: Review) -> str:
    logs, distinct = review.logs, counted(len(review.logs.texts), "distinct one")
    lines = [
        f"The logs have {counted(logs.total, 'text')}, {'sampled down to' if logs.sampled else 'with'} {distinct}."
    ]
    if review.labelled:
        lines.append(f"Left out, as they have a label: {review.labelled:,}.")
    if review.drift:
        lines.append(
            f"Unlike the training data: {percent(review.drift.unfamiliar, 0)} of the texts. Of texts like the "
            f"training data, {percent(UNFAMILIAR, 0)} would seem so."
        )
    else:
        lines.append(
            "This model tells no familiarity, so the logs' distance from the training data is unknown, and its least "
            "confident texts are grouped. Search again for a model that does."
        )
    if review.rejected is not None:
        lines.append(f"The model rejects {percent(review.rejected, 0)} of the texts.")
    rows = [
        [str(place), f"{group.count:,}", excerpt(", ".join(group.words), 40), excerpt(logs.texts[group.rows[0]], 60)]
        for place, group in enumerate(review.groups[:GROUPS_SHOWN], 1)
    ]
    title, header = "Groups of unfamiliar texts, which may be new intents", ["group", "texts", "words", "example"]
    return "\n".join(lines + section(title, len(review.groups), header, rows, ">><<"))
