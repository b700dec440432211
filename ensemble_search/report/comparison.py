"""What `compare` prints."""

from collections.abc import Mapping

from ensemble_search.data.messages import counted, printable
from ensemble_search.evaluation import wording
from ensemble_search.evaluation.comparison import Comparison, Flip
from ensemble_search.evaluation.entities.comparison import EntityComparison
from ensemble_search.evaluation.statistics import Change, Gain
from ensemble_search.evaluation.wording import excerpt, listed, percent
from ensemble_search.report.entities import span_lines
from ensemble_search.report.table import section, table

_INTENTS_SHOWN = 30
_BROKEN_SHOWN = 100
_FIXED_SHOWN = 30


def render(comparison: Comparison) -> str:
    entities = comparison.entities
    verdicts, details = [], []
    gains: dict[str, Gain | None] = {}
    if comparison.has_choice or comparison.served or not entities:
        verdicts.append(_intent_verdict(comparison))
        gains["Micro-F1"] = comparison.micro_f1
        gains["Exact match" if comparison.micro_f1 else "Accuracy"] = comparison.accuracy
        gains["Micro-F1 on shared intents" if comparison.micro_f1 else "On shared intents"] = comparison.shared
        gains["As served"] = comparison.served
        details += _intent_change_lines(comparison)
    if entities:
        verdicts.append(_entity_verdict(entities.f1))
        gains |= {"Entity F1": entities.f1, "Roles, by span": entities.roles}
        details += _entity_lines(entities)
    for kind, names in ("intent", comparison.lost_intents), ("entity type", comparison.lost_entity_types):
        if names:
            verdicts.append(printable(f"The new model has lost {counted(len(names), kind)}: {listed(names)}."))
    return "\n".join([*verdicts, "", *gain_table(gains), *details])


def gain_table(gains: Mapping[str, Gain | None], old: str = "old", new: str = "new") -> list[str]:
    rows = [
        [name, f"{gain.rows:,}", percent(gain.before), percent(gain.after), wording.gain(gain)]
        for name, gain in gains.items()
        if gain
    ]
    return table([["", "rows", old, new, "change"], *rows], "<>>><")


def _intent_change_lines(comparison: Comparison) -> list[str]:
    lines = []
    for title, intents in (("new", comparison.added), ("old", comparison.removed)):
        if intents:
            lines += ["", printable(f"Intents that only the {title} model has: {listed(intents, _INTENTS_SHOWN)}")]
    title = "Intents that got worse, by F1" if comparison.micro_f1 else "Intents that got worse"
    lines += _worse_lines(title, ["intent", "rows"], comparison.worse)
    lines += _flip_lines("Texts that were right and are now wrong", comparison.broken, _BROKEN_SHOWN)
    lines += _flip_lines("Texts that were wrong and are now right", comparison.fixed, _FIXED_SHOWN)
    return lines


def _entity_lines(entities: EntityComparison) -> list[str]:
    return [
        *_worse_lines("Entity types that got worse, by F1", ["type", "spans"], entities.worse),
        *span_lines("Spans that only the new model gets wrong", len(entities.broken), entities.broken[:_BROKEN_SHOWN]),
        *span_lines("Spans that only the old model gets wrong", len(entities.fixed), entities.fixed[:_FIXED_SHOWN]),
    ]


def _worse_lines(title: str, header: list[str], worse: list[Change]) -> list[str]:
    rows = [
        [wording.short_name(each.name), f"{each.count:,}", percent(each.before), percent(each.after)]
        for each in worse[:_INTENTS_SHOWN]
    ]
    return section(title, len(worse), [*header, "old", "new"], rows, "<>>>")


def _entity_verdict(gain: Gain) -> str:
    if gain.clear:
        return f"On entities, the new model is {'better' if gain.value > 0 else 'worse'}: it {wording.wins(gain)}."
    if gain.gained or gain.lost:
        return f"On entities, the new model is not clearly better or worse: it {wording.wins(gain)}."
    return "On entities, the two models make as many errors on every row."


def _intent_verdict(comparison: Comparison) -> str:
    gain = comparison.micro_f1 or comparison.accuracy or comparison.served
    if gain is None:
        return "No row is in scope, and neither model rejects."
    counts = f"its {'best guess' if comparison.accuracy else 'answer'} {wording.wins(gain)}"
    if gain.clear:
        verdict = f"The new model is {'better' if gain.value > 0 else 'worse'}: {counts}."
    elif gain.gained or gain.lost:
        verdict = f"The new model is not clearly better or worse: {counts}, which chance could explain."
    elif comparison.micro_f1:
        verdict = "The two models make as many errors on every row."
    else:
        verdict = "The two models are right on the same rows."
    if (served := comparison.served) and served.clear and not (gain.clear and served.value * gain.value > 0):
        verdict += f" With rejection included, the new model is {'better' if served.value > 0 else 'worse'}."
    return verdict


def _flip_lines(title: str, flips: list[Flip], most: int) -> list[str]:
    def answer(name: str | None) -> str:
        return "(rejected)" if name is None else wording.short_name(wording.intents(name))

    rows = [
        [f"{flip.file}:{flip.line}", answer(flip.label), answer(flip.old), answer(flip.new), excerpt(flip.text, 100)]
        for flip in flips[:most]
    ]
    return section(title, len(flips), ["where", "label", "old", "new", "text"], rows, "<<<<<")
