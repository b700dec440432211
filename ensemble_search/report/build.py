"""From a finished search to its report, and to the report's files."""

from collections import Counter

import numpy as np

from ensemble_search.data.dataset import Dataset
from ensemble_search.manifest import Manifest
from ensemble_search.outcome import Outcome, TestResult
from ensemble_search.report.evaluation import Evaluation, score
from ensemble_search.report.factors import FactorFigures, factor_figures
from ensemble_search.report.guesses import Guesses
from ensemble_search.report.intents import FEW_ROWS
from ensemble_search.report.model import Data, Errors, Headline, Mistake, Report
from ensemble_search.report.page import render_page
from ensemble_search.report.papers import analyse
from ensemble_search.report.statistics import Rate
from ensemble_search.report.suspects import find_suspects, spreadsheet
from ensemble_search.report.verdict import judge
from ensemble_search.report.winner import cascade_of, frontier, winner_of
from ensemble_search.report.wording import counted, excerpt, listed, percent
from ensemble_search.selection.pool import OUT_OF_SCOPE
from trainables.member import Ints
from trainables.text import normalise

_MOST_ERRORS = 2000
_FEW_SELECT_ROWS = 100


def build_report(outcome: Outcome) -> Report:
    manifest, pool = outcome.manifest, outcome.layers.pool
    guesses = Guesses.from_logits(outcome.choice.policy, pool.logits)
    dataset, gold = _subset(outcome.known, pool.rows), pool.gold
    select, estimate = _score_select(outcome, dataset, guesses), Rate.of(outcome.choice.estimate)
    winner, cascade = winner_of(outcome, guesses), cascade_of(outcome, guesses)
    test, accuracy, shown = None, estimate, select
    if outcome.test:
        tested = Guesses.join([outcome.test.decision])
        test = score(manifest, outcome.test.dataset.labels, tested)
        if rate := test.rate:
            dataset, gold, guesses, accuracy, shown = outcome.test.dataset, outcome.test.gold, tested, rate, test
    data = _data(outcome)
    return Report(
        name=outcome.name,
        credit=outcome.credit,
        headline=Headline(
            source="test" if shown is test else "cross-fitted",
            accuracy=accuracy.value,
            interval=(accuracy.low, accuracy.high),
            rows=accuracy.rows,
            macro_f1=shown.macro_f1,
        ),
        verdict=judge(outcome, winner.cost),
        winner=winner,
        estimate=estimate,
        caveats=_caveats(outcome, shown, data),
        notes=outcome.notes,
        warnings=outcome.warnings,
        seconds=outcome.seconds,
        settings=outcome.settings,
        data=data,
        reject_rate=outcome.terms.reject_rate,
        cascade=cascade,
        test=test,
        select=select,
        paper=analyse(outcome),
        options=frontier(outcome),
        factors=_factors(manifest, dataset, gold, guesses),
        errors=_errors(manifest, dataset, gold, guesses),
        suspects=find_suspects(outcome.widest, outcome.known, manifest.intents),
        jobs=outcome.jobs,
    )


def report_files(report: Report) -> dict[str, bytes]:
    return {
        "report.json": report.model_dump_json(indent=1).encode() + b"\n",
        "report.html": render_page(report).encode(),
        "suspects.csv": spreadsheet(report.suspects),
    }


def _subset(dataset: Dataset, rows: Ints) -> Dataset:
    kept = rows.tolist()
    return Dataset(
        texts=[dataset.texts[row] for row in kept],
        labels=[dataset.labels[row] for row in kept],
        files=[dataset.files[row] for row in kept],
        lines=[dataset.lines[row] for row in kept],
    )


def _score_select(outcome: Outcome, inside: Dataset, guesses: Guesses) -> Evaluation:
    manifest, labels = outcome.manifest, list(inside.labels)
    if manifest.oos_label is not None:
        outside = Guesses.from_logits(outcome.choice.policy, outcome.layers.pool.outside)
        labels, guesses = labels + [manifest.oos_label] * len(outside.best), Guesses.join([guesses, outside])
    return score(manifest, labels, guesses)


def _data(outcome: Outcome) -> Data:
    repeated, on_new = _overlap(outcome.known, outcome.test) if outcome.test else (None, None)
    sizes = Counter(outcome.known.labels)
    return Data(
        language=outcome.manifest.language,
        rows=len(outcome.known),
        trained_rows=outcome.trained_rows,
        intents={intent: sizes[intent] for intent in outcome.manifest.intents},
        test_rows_in_training=repeated,
        accuracy_on_new_texts=on_new,
    )


def _overlap(known: Dataset, test: TestResult) -> tuple[int, Rate | None]:
    seen = set(map(normalise, known.texts))
    repeated = np.array([normalise(text) in seen for text in test.dataset.texts])
    right = (test.decision.best == test.gold)[~repeated & (test.gold != OUT_OF_SCOPE)]
    return int(repeated.sum()), Rate.if_any(right) if repeated.any() else None


def _factors(manifest: Manifest, dataset: Dataset, gold: Ints, guesses: Guesses) -> FactorFigures | None:
    if manifest.factors is None:
        return None
    rows = np.flatnonzero(gold != OUT_OF_SCOPE)
    inside, guessed = _subset(dataset, rows), [manifest.intents[best] for best in guesses.best[rows].tolist()]
    return factor_figures(manifest.factors, manifest.intents, inside.texts, inside.labels, guessed)


def _errors(manifest: Manifest, dataset: Dataset, gold: Ints, guesses: Guesses) -> Errors:
    wrong = np.flatnonzero(np.where(gold == OUT_OF_SCOPE, ~guesses.rejected, guesses.best != gold))
    surest = wrong[np.argsort(-guesses.confidence[wrong], kind="stable")[:_MOST_ERRORS]]
    mistakes = [
        Mistake(
            file=dataset.files[row],
            line=dataset.lines[row],
            text=excerpt(dataset.texts[row]),
            label=dataset.labels[row],
            guess=manifest.intents[guesses.best[row]],
            confidence=round(float(guesses.confidence[row]), 6),
            rejected=bool(guesses.rejected[row]),
        )
        for row in surest.tolist()
    ]
    return Errors(count=len(wrong), listed=mistakes)


def _caveats(outcome: Outcome, shown: Evaluation, data: Data) -> list[str]:
    """What a reader must know to weigh the figures."""
    caveats = list(shown.warnings)
    if repeated := data.test_rows_in_training:
        rest = f" On the others, accuracy is {percent(new.value)}." if (new := data.accuracy_on_new_texts) else ""
        caveats.append(f"Test texts that are also in training: {repeated:,}.{rest}")
    if barely := [each.intent for each in shown.intents if each.barely_evaluated and not each.unseen]:
        caveats.append(
            f"Barely evaluated, on fewer than {FEW_ROWS} rows each: {counted(len(barely), 'intent')} "
            f"({listed(barely, 3)})."
        )
    if (rows := len(outcome.layers.pool.gold)) < _FEW_SELECT_ROWS and len(outcome.layers.pool.entries) > 1:
        caveats.append(f"The winner was chosen on only {counted(rows, 'row')}, so luck had a large part in the choice.")
    if not outcome.test and len(outcome.choice.policy.stages) > 1:
        caveats.append("The estimated accuracy is the full ensemble's, and the cost is the cascade's.")
    if outcome.refitted:
        caveats.append(
            f"Refitted on all rows: {listed(outcome.refitted, 5)}. Temperatures and thresholds come from the fold "
            "models, which is an approximation."
        )
    return caveats
