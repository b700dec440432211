"""What report.json holds. The terminal summary, the page and the CSV are drawn from this alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.data.messages import counted
from ensemble_search.data.picks import TRAFFIC, picked
from ensemble_search.evaluation.entities.figures import EntityFigures
from ensemble_search.evaluation.factors import FactorFigures, factor_figures
from ensemble_search.evaluation.intents import FEW_ROWS
from ensemble_search.evaluation.metrics import Evaluation, score, score_with_entities
from ensemble_search.evaluation.rows import QuotedRow, ScoredRows
from ensemble_search.evaluation.search.drift import Drift
from ensemble_search.evaluation.search.papers import Paper, paper_figures
from ensemble_search.evaluation.search.progress import Step
from ensemble_search.evaluation.search.result import SearchResult
from ensemble_search.evaluation.search.tagging import TaggingFigures, tagged_select_rows, tagging_figures
from ensemble_search.evaluation.search.trades import Trades, find_trades
from ensemble_search.evaluation.search.traffic import TrafficFigures
from ensemble_search.evaluation.search.tuning import StudyFigures
from ensemble_search.evaluation.search.verdict import ScoredOn, Verdict, judge
from ensemble_search.evaluation.search.winner import Cascade, Point, Winner, cascade_of, frontier, winner_of
from ensemble_search.evaluation.sparse import Sparse
from ensemble_search.evaluation.statistics import Figure, Rate, score_interval
from ensemble_search.evaluation.suspects import Suspects, find_suspects
from ensemble_search.evaluation.wording import listed, percent
from ensemble_search.model.policy import UNSURE_BELOW
from ensemble_search.run.records import JobLog
from trainables.arrays import Ints
from trainables.text import normalise
from trainables.value import Frozen

REPORT_FORMAT = 1
FEW_TO_JUDGE_BY = 20
_MOST_ERRORS = 2000
_MOST_RIGHT_ANSWERS = 1000
_FEW_SELECT_ROWS = 100


class Headline(Sparse):
    """The first figure of a report: from the test rows, or else cross-fitted on the select rows."""

    source: ScoredOn
    accuracy: float
    interval: tuple[float, float]
    rows: int
    macro_f1: float | None
    """Without test rows it is the winner's on the select rows, and is not cross-fitted."""
    micro_f1: float | None = None
    """What counts where a row may have several intents. `accuracy` is then that of getting them all."""
    micro_f1_interval: tuple[float, float] | None = None
    metric: Figure | None = None
    """Only if the search was asked for one."""

    @property
    def is_shown(self) -> bool:
        """Whether its rows are enough for an estimate. report.json holds it either way."""
        return self.rows >= FEW_TO_JUDGE_BY

    @property
    def score(self) -> tuple[float, float, float]:
        """The figure that counts, and the ends of its interval."""
        if self.micro_f1 is not None and self.micro_f1_interval:
            return self.micro_f1, *self.micro_f1_interval
        return self.accuracy, *self.interval


class DataFigures(Frozen):
    language: str
    rows: int
    """Training and validation rows."""
    trained_rows: int
    """The fewest that any shipped member learned from."""
    intents: dict[str, int]
    test_rows_in_training: int | None
    accuracy_on_new_texts: Rate | None
    """Accuracy on the in-scope test rows whose text is not in training. None if no test text is."""


class RightAnswer(QuotedRow):
    confidence: float
    rejected: bool


class Mistake(QuotedRow, Sparse):
    guess: str
    confidence: float
    rejected: bool
    missing: list[str] | None = None
    """Only where a row may have several intents."""
    extra: list[str] | None = None


class Errors(Frozen):
    """Wrong best guesses, and out-of-scope test rows that were answered."""

    count: int
    listed: list[Mistake]
    """The most confident first."""


class Report(Sparse):
    format: int = REPORT_FORMAT
    name: str
    credit: str | None
    headline: Headline
    traffic: TrafficFigures | None = None
    handed_on: Rate | None = None
    """The share that `serve --fallback` would ask about: of the held-out `traffic`, or else of the select rows."""
    verdict: Verdict
    winner: Winner
    estimate: Rate
    """The cross-fitted accuracy on the select rows."""
    caveats: list[str]
    notes: list[str]
    warnings: list[str]
    seconds: float
    settings: dict[str, Any]
    data: DataFigures
    drift: Drift | None = None
    reject_rate: float | None
    trades: Trades | None
    cascade: Cascade | None
    test: Evaluation | None
    select: Evaluation
    """The winner's figures on the rows that chose it, which flatter it."""
    paper: Paper
    options: list[Point]
    factors: FactorFigures | None
    tagging: TaggingFigures | None = None
    errors: Errors
    right_answers: list[RightAnswer]
    """Each label's least confident, and those first."""
    suspects: Suspects
    tuning: list[StudyFigures] | None = None
    progress: list[Step] | None = None
    jobs: list[JobLog]

    @property
    def shown(self) -> Evaluation:
        """The evaluation on the headline's rows, which the errors and the factor figures are of too."""
        return self.test if self.test and self.headline.source == "test" else self.select

    @property
    def shown_rows(self) -> str:
        return "test rows" if self.headline.source == "test" else "select rows"

    @property
    def entities(self) -> EntityFigures | None:
        """The entity figures on the test rows if they mark any, and else on the select rows."""
        return (self.test and self.test.entities) or self.select.entities

    @property
    def entity_rows(self) -> str:
        return "test rows" if self.test and self.test.entities else "select rows"


def build_report(result: SearchResult) -> Report:
    manifest, pool, final = result.manifest, result.votes.pool, result.test
    on_select = ScoredRows.from_pool(manifest, result.choice.policy, pool, result.known)
    tagged = tagged_select_rows(result, result.taggers.found) if result.taggers else None
    select = score_with_entities(manifest, on_select, result.known, tagged) if tagged else score(manifest, on_select)
    test = score_with_entities(manifest, final.scored, final.dataset, final.tagged) if final else None

    # The headline and the quoted rows are from the test rows, if any is in scope.
    if final and test and test.in_scope_rows:
        shown, scored, dataset, rows = test, final.scored, final.dataset, np.arange(test.rows)
        headline = _headline(result, shown, scored.inside())
    else:
        shown, scored, dataset, rows = select, on_select.inside(), result.known, pool.rows
        headline = _headline(result, shown, None)
    factors = None
    if manifest.factors and not shown.multi_label:
        texts = [dataset.texts[row] for row in rows[scored.in_scope].tolist()]
        factors = factor_figures(manifest.factors, manifest.intents, texts, scored.inside())

    data = _data_figures(result)
    tagging = tagging_figures(result, tagged)
    winner = winner_of(result, on_select.inside())
    verdict = judge(result, winner.cost)
    if not select.has_choice:
        title = "The data has one intent, so the model is for its entities."
        verdict = verdict.model_copy(update={"title": title, "text": tagging.text if tagging else ""})
    return Report(
        name=result.name,
        credit=result.credit,
        headline=headline,
        traffic=result.traffic,
        handed_on=_handed_on(result, on_select) if select.has_choice else None,
        verdict=verdict,
        winner=winner,
        estimate=Rate.of(result.choice.estimate),
        caveats=_caveats(result, shown, data) + _entity_caveats(result, select, test),
        notes=result.notes,
        warnings=result.warnings,
        seconds=result.seconds,
        settings=result.settings,
        data=data,
        drift=result.drift,
        reject_rate=result.selection.reject_rate,
        trades=find_trades(result) if shown.has_choice and headline.is_shown else None,
        cascade=cascade_of(result, on_select.inside()),
        test=test,
        select=select,
        paper=paper_figures(result),
        options=frontier(result),
        factors=factors,
        tagging=tagging,
        errors=_errors(dataset, rows, scored),
        right_answers=_right_answers(dataset, rows, scored) if shown.has_choice else [],
        suspects=find_suspects(result.widest, result.known, manifest.intents),
        tuning=list(result.studies) or None,
        progress=(list(result.progress) or None) if select.has_choice else None,
        jobs=result.jobs,
    )


def _headline(result: SearchResult, shown: Evaluation, test: ScoredRows | None) -> Headline:
    """Score the winner on the test rows in scope or, with none, on its cross-fitted guesses."""
    pool, choice = result.votes.pool, result.choice
    if test:
        accuracy, plain, by_metric = Rate.of(test.right), test.marks(), test.marks(pool.goal)
    else:
        accuracy, plain, by_metric = Rate.of(choice.estimate), pool.plain_marks(choice.guesses), choice.marks
    return Headline(
        source="test" if test else "cross-fitted",
        accuracy=accuracy.value,
        interval=(accuracy.low, accuracy.high),
        rows=accuracy.rows,
        macro_f1=shown.macro_f1,
        micro_f1=plain.score() if shown.multi_label else None,
        micro_f1_interval=score_interval(plain) if shown.multi_label else None,
        metric=Figure.of(pool.metric, by_metric) if pool.goal else None,
    )


def _handed_on(result: SearchResult, on_select: ScoredRows) -> Rate:
    pool, unsure = result.votes.pool, on_select.silent | (on_select.confidence < UNSURE_BELOW)
    if result.traffic:
        is_traffic = picked(result.known, TRAFFIC if result.traffic.source == "added" else ("random",))
        unsure = unsure[is_traffic[np.append(pool.rows, pool.outside_rows)]]
    return Rate.of(unsure)


def _data_figures(result: SearchResult) -> DataFigures:
    known = result.known
    in_training = on_new = None
    sizes = Counter(known.labels if known.row_intents is None else chain(*known.row_intents))
    if test := result.test:
        seen = set(map(normalise, result.known.texts))
        repeated = np.array([normalise(text) in seen for text in test.dataset.texts])
        in_training = int(repeated.sum())
        on_new = Rate.if_any(test.scored.right[~repeated & test.scored.in_scope]) if in_training else None
    return DataFigures(
        language=result.manifest.language,
        rows=len(result.known),
        trained_rows=min(result.trained_rows[member] for member in result.choice.policy.members),
        intents={intent: sizes[intent] for intent in result.manifest.intents},
        test_rows_in_training=in_training,
        accuracy_on_new_texts=on_new,
    )


def _errors(dataset: Dataset, rows: Ints, scored: ScoredRows) -> Errors:
    """Quote the most confident errors. `rows` are the positions in `dataset` of those that were scored."""
    wrong = np.flatnonzero(~np.where(scored.in_scope, scored.right, scored.silent))
    surest = wrong[np.argsort(-scored.confidence[wrong], kind="stable")[:_MOST_ERRORS]]
    mistakes = []
    for at in surest.tolist():
        wanted, given = scored.wanted[at] if scored.in_scope[at] else (), scored.given[at]
        fields: dict[str, Any] = {"guess": "#".join(given), "confidence": round(float(scored.confidence[at]), 6)}
        if scored.multi_label:
            fields |= {"missing": sorted({*wanted} - {*given}), "extra": sorted({*given} - {*wanted})}
        mistakes.append(Mistake.at(dataset, int(rows[at]), rejected=bool(scored.rejected[at]), **fields))
    return Errors(count=len(wrong), listed=mistakes)


def _right_answers(dataset: Dataset, rows: Ints, scored: ScoredRows) -> list[RightAnswer]:
    """Quote the least confident right answers. Labels take turns, so that a rare one is not crowded out."""
    right = np.flatnonzero(scored.in_scope & scored.right)
    rising = right[np.argsort(scored.confidence[right], kind="stable")].tolist()
    counters: defaultdict[str, Iterator[int]] = defaultdict(count)
    turns = [next(counters[dataset.labels[rows[at]]]) for at in rising]
    kept = [rising[place] for place in sorted(np.argsort(turns, kind="stable")[:_MOST_RIGHT_ANSWERS])]
    return [
        RightAnswer.at(
            dataset,
            int(rows[at]),
            confidence=round(float(scored.confidence[at]), 6),
            rejected=bool(scored.rejected[at]),
        )
        for at in kept
    ]


def _caveats(result: SearchResult, shown: Evaluation, data: DataFigures) -> list[str]:
    """List what a reader must know to weigh the figures."""
    caveats = list(shown.warnings)
    if repeated := data.test_rows_in_training:
        new = data.accuracy_on_new_texts if shown.has_choice else None
        rest = f" On the others, {shown.accuracy_name.lower()} is {percent(new.value)}." if new else ""
        caveats.append(f"Test texts that are also in training: {repeated:,}.{rest}")
    if barely := [each.intent for each in shown.intents if each.barely_evaluated and not each.unseen]:
        caveats.append(
            f"Barely evaluated, on fewer than {FEW_ROWS} rows each: {counted(len(barely), 'intent')} "
            f"({listed(barely, 3)})."
        )
    pool, rows = result.votes.pool, len(result.votes.pool.gold)
    if rows < _FEW_SELECT_ROWS and len(pool.entries) > 1 and shown.has_choice:
        caveats.append(f"The winner was chosen on only {counted(rows, 'row')}, so luck had a large part in the choice.")
    if not result.test and len(result.choice.policy.stages) > 1:
        caveats.append(f"The estimated {pool.metric.title} is the full ensemble's, and the cost is the cascade's.")
    if result.refitted:
        caveats.append(
            f"Refitted on all rows: {listed(result.refitted, 5)}. Temperatures and thresholds come from the fold "
            "models, which is an approximation."
        )
        if result.test_votes and min(result.trained_rows.values()) < max(result.trained_rows.values()):
            caveats.append(
                "Only the winner's members and the best single one are sure to be refitted, so the test rows "
                "flatter them beside the others."
            )
    return caveats


def _entity_caveats(result: SearchResult, select: Evaluation, test: Evaluation | None) -> list[str]:
    if not result.manifest.finds_entities or (test and test.entities):
        return []
    if select.entities:
        return ["The entity figures are from the select rows, which chose the taggers, so they flatter a little."]
    return ["No held-out row marks an entity, so the model's entities are not scored."]
