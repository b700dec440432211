"""The report of a model that was made from descriptions. With no row held out, it has no accuracy of its own."""

import textwrap
from collections import Counter
from typing import Any

from ensemble_search.data.messages import counted, printable
from ensemble_search.evaluation.metrics import Evaluation
from ensemble_search.evaluation.search.figures import REPORT_FORMAT
from ensemble_search.planning.described import rows_to_end_day_one
from ensemble_search.planning.plan import Plan
from ensemble_search.report import evaluation
from ensemble_search.report.search.page import render_short_page
from ensemble_search.report.search.steps import Commands, loop_steps
from ensemble_search.report.table import table
from ensemble_search.run.folder import REPORT_NAMES
from trainables.value import Frozen

_WIDTH = 110


class DayOneReport(Frozen):
    """What report.json holds on day one."""

    format: int = REPORT_FORMAT
    name: str
    headline: None = None
    outlook: str
    rows: dict[str, int]
    """How many were labelled by `people` and by an `llm`."""
    descriptions: dict[str, str]
    """Of every intent."""
    test: Evaluation | None
    notes: list[str]
    warnings: list[str]
    settings: dict[str, Any]


def day_one_report(name: str, plan: Plan, test: Evaluation | None, notes: list[str]) -> DayOneReport:
    picks, intents = Counter(plan.known.picks), plan.data.rows.intents
    people = len(plan.known) - picks["llm"] - picks["description"]
    outlook = f"This model was made from the names and descriptions of {len(intents):,} intents"
    for count, labeller in (people, "people"), (picks["llm"], "an LLM"):
        outlook += f", and {counted(count, 'text')} that {labeller} labelled" if count else ""
    outlook += ". "
    if test is None:
        outlook += "Its accuracy is not known, since only people's labels can tell it. Expect many mistakes. "
    outlook += (
        f"Label {rows_to_end_day_one(plan.known)} or more real messages that are in scope, and the next search "
        "holds them out in turn, to measure its accuracy and to fit its confidences."
    )
    return DayOneReport(
        name=name,
        outlook=outlook,
        rows={"people": people, "llm": picks["llm"]},
        descriptions={intent: plan.known.descriptions.get(intent, "") for intent in intents},
        test=test,
        notes=[*plan.notes, *notes],
        warnings=plan.warnings,
        settings=plan.recorded(),
    )


def day_one_files(report: DayOneReport, commands: Commands) -> dict[str, bytes | None]:
    """Return each of a report's files by its name, or None for those that day one does not have."""
    page = render_short_page("day_one.html", report=report, steps=loop_steps(commands), tested=_tested(report))
    own = {"report.json": report.model_dump_json(indent=1).encode() + b"\n", "report.html": page.encode()}
    return {name: own.get(name) for name in REPORT_NAMES}


def day_one_summary(report: DayOneReport, commands: Commands) -> str:
    steps = [[f"{number}. {step.title}", step.command] for number, step in enumerate(loop_steps(commands), 1)]
    blocks = [
        textwrap.fill(printable(f"{report.name}: {report.outlook}"), _WIDTH),
        _tested(report),
        "\n".join(["Next steps", *table(steps, "<<")]),
        "\n".join(textwrap.fill(printable(f"Note: {note}"), _WIDTH) for note in report.notes),
    ]
    return "\n\n".join(filter(None, blocks))


def _tested(report: DayOneReport) -> str:
    return f"On the test rows:\n{evaluation.render(report.test)}" if report.test else ""
