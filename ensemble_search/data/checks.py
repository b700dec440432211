"""What is worth fixing in labelled data, found before any training."""

from collections import Counter
from dataclasses import dataclass

from ensemble_search.data.dataset import Splits
from ensemble_search.errors import UserError


@dataclass(frozen=True)
class Findings:
    rows: int
    intents: dict[str, int]
    warnings: list[str]


def check(splits: Splits) -> Findings:
    return Findings(len(splits.train), dict(Counter(splits.train.labels)), list(splits.train.warnings))


def require_trainable(splits: Splits) -> None:
    if len(splits.train.intents) < 2:
        raise UserError(f"{splits.name}: a classifier needs at least two intents.")


def render(findings: Findings) -> str:
    return "\n".join([f"{findings.rows} rows, {len(findings.intents)} intents", *findings.warnings])
