"""What to expect of a model, in words that need no statistics."""

from math import ceil, floor
from typing import NamedTuple

from ensemble_search.data.messages import counted
from ensemble_search.evaluation.metrics import Evaluation
from ensemble_search.evaluation.search.drift import Drift
from ensemble_search.evaluation.search.figures import FEW_TO_JUDGE_BY, Report
from ensemble_search.evaluation.search.traffic import LEAST_MESSAGES, TrafficFigures
from ensemble_search.evaluation.statistics import Rate
from ensemble_search.model.policy import UNFAMILIAR

# Logs are said to have drifted beyond twice the unfamiliar share that the training data's own texts have.
_DRIFTED = 2 * UNFAMILIAR
_REAL_BOT = "one real bot that promised 94 in 100 served 72 of its users' messages rightly"
"""The development bot, as `benchmarks/launch.py` measures it."""


class Outlook(NamedTuple):
    title: str
    details: str
    limit: str
    """Which texts the outlook holds for."""


def outlook(report: Report) -> Outlook:
    if report.traffic and report.select.has_choice:
        return _outlook_on_traffic(report, report.traffic)
    sentences = _entity_sentences(report)
    if report.headline.is_shown:
        sentences += _rejection_sentences(report.shown)
    elif report.shown.rejection:
        sentences.append("It declines to answer texts that are unlike its examples.")
    if report.select.has_choice:
        title, *details = _intent_sentences(report) + sentences
    else:
        title, *details = *sentences, report.verdict.title
    data = "the training data and the test file" if report.test else "the training data"
    holds = f"This holds only for texts like {data}. " if report.headline.is_shown or report.entities else ""
    return Outlook(title, " ".join(details), holds + _traffic(report.drift))


def _outlook_on_traffic(report: Report, traffic: TrafficFigures) -> Outlook:
    served = traffic.served
    details = [
        f"That was estimated from {counted(served.rows, 'labelled message')} kept out of training, "
        f"{_range(served.low, served.high)}"
    ]
    if traffic.in_scope_served:
        details.append(f"It rightly answers {_share(traffic.in_scope_served, 'that it is meant for')}.")
    if traffic.out_of_scope_rejected:
        details.append(f"It declines {_share(traffic.out_of_scope_rejected, 'that fit no intent')}.")
    if report.headline.is_shown:
        texts = "the test file" if report.headline.source == "test" else "all your labelled examples"
        details.append(f"On {texts}, its best guess is right for {_in_100(report.headline.accuracy)}.")
    limit = "This holds for new texts while your traffic stays as it is."
    if traffic.source == "added":
        limit = "This takes the rows that you added for a random sample of your traffic, and holds only if they are."
    title = f"Expect about {_in_100(served.value)} real messages to be served rightly."
    return Outlook(title, " ".join([*details, *_entity_sentences(report)]), limit)


def _intent_sentences(report: Report) -> list[str]:
    headline = report.headline
    if not headline.is_shown:
        return [
            "There are too few examples to say how well it does.",
            f"It could be judged on only {counted(headline.rows, 'text')}, and an estimate takes {FEW_TO_JUDGE_BY}.",
        ]
    right = "all their intents right" if report.shown.multi_label else "the right intent"
    share = "nearly all" if headline.accuracy >= 0.995 else f"about {_in_100(headline.accuracy)}"
    source = f"measured on {counted(headline.rows, 'test text')}"
    if headline.source != "test":
        source = f"estimated from {counted(headline.rows, 'example')} kept out of training"
    sentences = [
        f"Expect {share} texts to get {right}.",
        f"That was {source}, {_range(*headline.interval)}",
    ]
    if (asked := headline.metric) and asked.name not in ("accuracy", "exact match"):
        sentences.append(f"Its {asked.name}, which the search aimed at, is {asked.short}.")
    if headline.micro_f1 is not None:
        sentences.append(f"With part credit for answers that are partly right, it scores {_in_100(headline.micro_f1)}.")
    if new := report.data.accuracy_on_new_texts:
        sentences.append(f"Some test texts are also in training; of the others, it gets {_in_100(new.value)} right.")
    return sentences


def _entity_sentences(report: Report) -> list[str]:
    if not (found := report.entities):
        return []
    sentences = [f"Expect it to find about {_in_100(found.recall)} entities."]
    if found.found:
        sentences.append(f"Of those that it reports, {_in_100(found.precision)} are right.")
    return sentences


def _rejection_sentences(shown: Evaluation) -> list[str]:
    if not (rejection := shown.rejection):
        return []
    kinds = {"that fit no intent": rejection.out_of_scope_recall, "that it is meant for": rejection.in_scope_rejected}
    shares = [_share(rate, kind) for kind, rate in kinds.items() if rate]
    sentences = [f"It declines to answer {', and '.join(shares)}."]
    if rejection.in_scope_rejected and rejection.in_scope_rejected.count:
        lost = shown.correct - (rejection.answered_accuracy.count if rejection.answered_accuracy else 0)
        sentences.append(f"That costs a right answer for {_in_100(lost / shown.in_scope_rows)}.")
    return sentences


def _share(rate: Rate, kind: str) -> str:
    if rate.rows < FEW_TO_JUDGE_BY:
        return f"{rate.count} of the {counted(rate.rows, 'text')} {kind} (too few to judge by)"
    return f"{_in_100(rate.value)} texts {kind}"


def _range(low: float, high: float) -> str:
    return f"so the true figure may be anywhere from {floor(100 * low)} to {ceil(100 * high)} in 100."


def _traffic(drift: Drift | None) -> str:
    """Say what to expect from real traffic, by how unfamiliar the logs were if there are any."""
    if not drift:
        return (
            f"Real users write differently, and ask for things that have no intent, so expect less: {_REAL_BOT}. "
            f"With {LEAST_MESSAGES} or more labelled messages, drawn at random, you get a figure for yours."
        )
    measured = (
        f"In your logs ({counted(drift.texts, 'text')}), {_in_100(drift.unfamiliar)} look unfamiliar to it, against "
        f"{_in_100(UNFAMILIAR)} of its own examples"
    )
    if drift.unfamiliar <= _DRIFTED:
        return f"{measured}. Texts may look familiar and still fit no intent, so only labelled traffic can tell."
    return f"{measured}, so expect less from real traffic: {_REAL_BOT}."


def _in_100(share: float) -> str:
    """Write a share as so many in 100, without rounding some to none or most to all."""
    return f"{min(99, max(1, round(100 * share))) if 0 < share < 1 else round(100 * share)} in 100"
