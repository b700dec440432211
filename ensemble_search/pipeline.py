"""A search's stages, in order."""

from importlib.metadata import version
from pathlib import Path

from ensemble_search.brief import Brief
from ensemble_search.budget import Budget
from ensemble_search.bundle import Bundle
from ensemble_search.cluster.capacity import Capacity
from ensemble_search.cluster.connection import cluster_address, connect
from ensemble_search.cluster.supplies import Supplies
from ensemble_search.cluster.tasks import score_subsets
from ensemble_search.cluster.trials import Workers
from ensemble_search.data.dataset import Splits
from ensemble_search.data.factors import write_factors
from ensemble_search.export import Subject
from ensemble_search.final_test import score_test
from ensemble_search.outcome import Outcome
from ensemble_search.pretrained import Pretrained
from ensemble_search.progress import say
from ensemble_search.records import Finished, PoolMember, RunRecord
from ensemble_search.report.build import Report, build_report, report_files
from ensemble_search.run import Run
from ensemble_search.selection.choice import choose, options
from ensemble_search.selection.layers import score_layers
from ensemble_search.shipping import folder_bytes, latency_ms, sample_texts, ship
from ensemble_search.training import Training

_LIBRARIES = ("ensemble-search", "ray", "torch", "numpy", "jieba", "optuna", "pyarrow", "transformers", "onnxruntime")
_AGREEMENT_TEXTS = 64


def run_search(
    splits: Splits, brief: Brief, run: Run, budget: Budget, address: str | None, base: Path
) -> tuple[Bundle, Report]:
    """`base` is where the config file's relative paths start. Only `score_test` sees the test rows."""
    address, config = cluster_address(address), brief.settings.config
    record, pretrained = _begin(brief, run, base)
    with connect(address), Supplies.opened(config.threads_per_job, pretrained.found) as supplies:
        workers = Workers(Capacity.of_cluster(config, budget.limit), supplies, brief.material)
        training = Training(brief, run, pretrained, workers, budget)
        candidates, ledger = training.run_rounds(), training.ledger

        say("Choosing among the members and their ensembles")
        layers = score_layers(ledger.pool(ledger.members()), score_subsets)
        choice = choose(layers, brief.terms)
        winners = [candidate for candidate in candidates if candidate.name in choice.policy.members]
        training.refit(winners)

        finished = _finished(brief, ledger.members(), pretrained)
        bundle = ship(run, finished, choice.policy, run.model)
        run.write_record(record.model_copy(update={"finished": finished}))
        test = score_test(splits.test, bundle, layers, finished, run, workers, budget) if splits.test else None

    refitted = [candidate.name for candidate in winners if ledger.is_refitted(candidate)]
    outcome = Outcome(
        name=splits.name,
        credit=splits.credit,
        settings=record.settings,
        known=brief.known,
        trained_rows=len(brief.material.rows.outside_of(() if refitted else (0,))),
        layers=layers,
        widest=layers.pool if ledger.widest() == finished.members else ledger.pool(ledger.widest()),
        terms=brief.terms,
        choice=choice,
        options=options(layers, brief.terms),
        recipes={candidate.name: candidate.recipe for candidate in candidates},
        refitted=refitted,
        manifest=bundle.manifest,
        model_bytes=folder_bytes(run.model),
        latency_ms=latency_ms(bundle, sample_texts(run, finished)),
        test=test,
        jobs=ledger.logs,
        seconds=budget.elapsed,
        warnings=brief.warnings,
        notes=[*brief.notes, *ledger.notes, *workers.capacity.notes],
    )
    report = build_report(outcome)
    run.write_report(layers, report_files(report))
    return bundle, report


def _begin(brief: Brief, run: Run, base: Path) -> tuple[RunRecord, Pretrained]:
    """All that can fail before Ray starts."""
    rows, factors = brief.material.rows, brief.material.factors
    record = RunRecord(
        settings={**brief.settings.model_dump(mode="json"), "language": brief.material.language},
        fingerprint=rows.fingerprint(),
        libraries={name: version(name) for name in _LIBRARIES},
    )
    run.begin(record)
    if factors and factors.draft:
        path = run.keep_draft(lambda path: write_factors(factors, path))
        say(f"The factors are drafted from the intents' names. To correct them, edit {path} and give it to --factors.")
    select = [text for text, fold in zip(rows.texts, rows.folds, strict=True) if fold == 0]
    pretrained = Pretrained(run, base, select[:: -(-len(select) // _AGREEMENT_TEXTS)])
    named = set(brief.settings.config.encoders.model_dump(exclude={"extra"}).values())
    named |= set(brief.settings.config.encoders.extra or ())
    for each in brief.rounds:
        for recipe in each.recipes.values():
            if not each.optional or recipe.files or (recipe.pretrained and recipe.pretrained in named):
                pretrained.require(recipe)
    return record, pretrained


def _finished(brief: Brief, members: tuple[PoolMember, ...], pretrained: Pretrained) -> Finished:
    shared = {name: pretrained.found[name] for member in members if (name := member.recipe.shared_encoder)}
    subject = Subject(
        intents=brief.material.rows.intents,
        language=brief.material.language,
        factors=brief.material.factors,
        oos_label=brief.settings.oos_label,
        exact_encoders=tuple(name for name, source in pretrained.found.items() if source.exact),
    )
    encoders = {name: source.key for name, source in shared.items()}
    return Finished(subject=subject, terms=brief.terms, members=members, encoders=encoders)
