"""The summary that a search prints: what to expect and what to do, then the details."""

import textwrap
from collections import Counter

from ensemble_search.data.messages import counted, printable, some
from ensemble_search.evaluation import wording
from ensemble_search.evaluation.search.figures import Report
from ensemble_search.evaluation.search.papers import BothScores, Paper
from ensemble_search.evaluation.wording import listed, percent, points, short_name
from ensemble_search.report import entities
from ensemble_search.report.evaluation import rejection_rates
from ensemble_search.report.search.outlook import outlook
from ensemble_search.report.search.steps import Commands, after_the_steps, next_steps
from ensemble_search.report.search.views import layer_gains, study_outcome
from ensemble_search.report.table import table
from ensemble_search.run.records import JobLog

_WIDTH = 110
_INDENT = 11
_ARCHITECTURES_SHOWN = 12


def summary(report: Report, commands: Commands) -> str:
    data, expected = report.data, outlook(report)
    title = (
        f"{printable(report.name)}: {counted(data.rows, 'row')}, {counted(len(data.intents), 'intent')}, "
        f"preset {report.settings.get('preset')}, {wording.duration(report.seconds)}"
    )
    plain = [textwrap.fill(text, _WIDTH) for text in (f"{expected.title} {expected.details}", expected.limit)]
    remarks = [("Note", remark) for remark in (*report.caveats, *report.notes)]
    details = ["Details (the report explains the terms)", *_wrap_beside_labels([*_detail_items(report), *remarks])]
    blocks = [[title], plain, _steps(report, commands), _reject_rate_table(report), details]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _steps(report: Report, commands: Commands) -> list[str]:
    """List the next steps. A command is never wrapped, so that it can be pasted."""
    rows = [[f"{number}. {step.title}", step.command] for number, step in enumerate(next_steps(report, commands), 1)]
    return ["Next steps", *table(rows, "<<"), f"  {after_the_steps(commands)}"]


def _reject_rate_table(report: Report) -> list[str]:
    if not report.trades:
        return []
    found = report.trades.listed
    rows = [
        ["Texts answered", *(percent(each.answered.value, 0) for each in found)],
        ["Of those, right", *(percent(each.accuracy_of_answers.value, 1) for each in found)],
        ["To apply, calibrate with --reject-rate", *(f"{each.reject_rate:g}" for each in found)],
    ]
    return table(rows, "<" + ">" * len(found), indent="")


def _wrap_beside_labels(items: list[tuple[str, str]]) -> list[str]:
    return [
        textwrap.fill(
            printable(text),
            _WIDTH,
            initial_indent=label.ljust(_INDENT),
            subsequent_indent=" " * _INDENT,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in items
    ]


def _detail_items(report: Report) -> list[tuple[str, str]]:
    winner = report.winner
    cost = f"{winner.latency_ms:,.1f} ms for one text on this machine, {wording.megabytes(winner.bytes)}"
    intents = [*_winner_items(report), *_paper_analysis_items(report)] if report.select.has_choice else []
    return [
        *intents,
        *_entity_items(report),
        *_tuning_items(report),
        ("Cost", cost),
        *_cascade_and_rejection_items(report),
        *_label_job_and_warning_items(report),
    ]


def _winner_items(report: Report) -> list[tuple[str, str]]:
    winner, headline, verdict = report.winner, report.headline, report.verdict
    asked = headline.metric
    macro = "macro-F1"
    score = asked.text if asked else wording.interval(*headline.score)
    if headline.source == "test":
        score += f" on {counted(headline.rows, 'test row')}"
    else:
        score += f", a cross-fitted estimate from {counted(headline.rows, 'row')} held out, as there are no test rows"
        macro += " on those rows"
    name = asked.name[0].upper() + asked.name[1:] if asked else report.shown.metric_name
    if name != report.shown.accuracy_name:
        score += f"; {report.shown.accuracy_name.lower()} {percent(headline.accuracy)}"
    if name != "Macro-F1":
        score += f"; {macro} {percent(headline.macro_f1)}"
    if not headline.is_shown:
        score = f"no estimate from only {counted(headline.rows, 'row')}"
    members = "" if winner.kind == "single" else f": {listed(winner.architectures, 12)}"
    finding = f"{verdict.title} {verdict.text}"
    if verdict.source != headline.source and winner.kind != "single":
        finding += " These are cross-fitted estimates."
    items = [("Winner", winner.description + members), (name.removesuffix(" match"), score), ("Verdict", finding)]
    if (vote := verdict.best_vote) and vote.gain:
        text = f"the paper's best vote gets {percent(vote.accuracy)}; the winner's gain is {wording.gain(vote.gain)}"
        items.append(("Vote", text))
    return items


def _entity_items(report: Report) -> list[tuple[str, str]]:
    items = []
    if found := report.entities:
        text = f"F1 {wording.interval(found.f1, *found.interval)} on {counted(found.marked, 'span')} of the "
        text += f"{report.entity_rows}; {entities.scores(found)}"
        text += f"; roles {percent(found.roles.value)} right" if found.roles else ""
        items.append(("Entities", text))
        weakest = [(name, each.f1) for name, each in found.types.items() if each.marked and each.f1 < found.f1][:3]
        if found.wrong:
            types = ", ".join(f"{short_name(name)} ({percent(f1, 1)})" for name, f1 in weakest)
            items.append(("Spans", entities.faults(found) + (f"; the lowest F1: {types}" if types else "")))
    if tagging := report.tagging:
        alone = [f"{each.name} {_bare_percent(each.f1)}" for each in tagging.taggers[:_ARCHITECTURES_SHOWN]]
        scores = f" F1 alone, in %: {', '.join(alone)}." if len(alone) > 1 else ""
        items.append(("Taggers", tagging.text + scores))
    return items


def _tuning_items(report: Report) -> list[tuple[str, str]]:
    return [("Tuning", f"{each.member}: {study_outcome(each)}") for each in report.tuning or ()]


def _cascade_and_rejection_items(report: Report) -> list[tuple[str, str]]:
    items = []
    if cascade := report.cascade:
        run, rows = (cascade.test, "test rows") if cascade.test else (cascade.select, "select rows")
        text = f"{', '.join(percent(each.share, 1) for each in run.exits)} of {rows} leave at its stages"
        if run.disagreement:
            text += f"; {percent(run.disagreement.value)} differ from the full ensemble"
            text += f" (the bound on select rows is {percent(cascade.bound)})"
        text += f"; on new texts like the training data, expect {wording.rate(cascade.expected)}"
        items.append(("Cascade", text))
    if traffic := report.traffic:
        text = f"as served {wording.rate(traffic.served)}, out of fold on {counted(traffic.served.rows, 'row')}"
        text += f"; in scope {percent(traffic.in_scope_served.value)}" if traffic.in_scope_served else ""
        items.append(("Traffic", text))
    if (rejection := report.shown.rejection) and report.headline.is_shown:
        rates = [f"{name.lower()} {percent(rate.value)}" for name, rate in rejection_rates(rejection)]
        served = f"accuracy as served {percent(report.shown.served_accuracy)}"
        items.append(("Rejection", f"on {report.shown_rows}: {', '.join([*rates, served])}"))
    return items


def _label_job_and_warning_items(report: Report) -> list[tuple[str, str]]:
    items = []
    if report.select.has_choice:
        suspects = report.suspects
        judged = f"{suspects.judged_rows:,} rows with held-out predictions ({percent(suspects.share, 0)} of the data)"
        items.append(("Labels", f"{suspects.likely_wrong:,} likely wrong, among {judged}"))
    items.append(("Jobs", _job_summary(report.jobs)))
    if report.warnings:
        items.append(("Data", f"{counted(len(report.warnings), 'warning')}, listed in the report"))
    return items


def _job_summary(jobs: list[JobLog]) -> str:
    text = f"{len(jobs):,}"
    if nodes := Counter(job.node for job in jobs if job.node).most_common():
        text += " on " + listed([f"{node} ({count})" if len(nodes) > 1 else node for node, count in nodes], 4)
    if reused := sum(job.reused for job in jobs):
        text += f"; {reused:,} reused"
    if failed := sum(job.failure is not None for job in jobs):
        text += f"; {failed:,} failed"
    return text


def _paper_analysis_items(report: Report) -> list[tuple[str, str]]:
    paper, items = report.paper, []
    rows = "select / test rows" if paper.tested else "select rows"
    if report.select.multi_label:
        rows += ", by exact match"
    best = sorted(paper.architectures, key=lambda each: -each.first_layer.select)
    if len(best) > 1:
        members = some(
            best, lambda each: f"{each.name} {_both_in_percent(each.first_layer)}", shown=_ARCHITECTURES_SHOWN
        )
        seeds = ", each as its seeds vote" if any(len(each.seeds) > 1 for each in best) else ""
        items.append(("Members", f"in % on {rows}{seeds}: {members}"))
    if paper.groups:
        groups = "; ".join(
            f"{each.name} {_both_in_percent(each.accuracy)} (of {each.ensembles:,})" for each in paper.groups
        )
        items.append(("Best vote", f"in % on {rows}: {groups}{_oracle_sentence(paper)}"))
    gains = [f"{name} {_both_in_points(scores)}" for name, scores in layer_gains(paper.gains).items()]
    if paper.gains.oracle_total is not None:
        gains.append(f"oracle's total {points(paper.gains.oracle_total)}")
    if gains:
        items.append(("Gains", f"in points on {rows}: {', '.join(gains)}"))
    return items


def _oracle_sentence(paper: Paper) -> str:
    if not paper.oracle:
        return ""
    return (
        f". The oracle, chosen on the test rows as in the paper, gets {_bare_percent(paper.oracle.accuracy)} from "
        f"{counted(paper.oracle.trained_rows, 'training row')}, and never ships."
    )


def _both_in_percent(scores: BothScores) -> str:
    return _bare_percent(scores.select) + ("" if scores.test is None else f"/{_bare_percent(scores.test)}")


def _both_in_points(gains: BothScores) -> str:
    return points(gains.select) + ("" if gains.test is None else f" / {points(gains.test)}")


def _bare_percent(share: float | None) -> str:
    return percent(share).removesuffix("%")
