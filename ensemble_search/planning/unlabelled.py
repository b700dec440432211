"""`--unlabelled`: the texts of the logs that a search may learn from."""

from dataclasses import dataclass

from ensemble_search.data.dataset import Splits
from ensemble_search.data.logs import Logs
from ensemble_search.data.messages import counted
from ensemble_search.data.splits import known_rows
from trainables.text import normalise


@dataclass(frozen=True)
class Unlabelled:
    texts: tuple[str, ...] = ()
    """No two are the same to a member, and none is that of a training, select or test row."""
    logs: Logs | None = None
    """All that was read."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def unlabelled_of(logs: Logs, splits: Splits) -> Unlabelled:
    """Find the logs' new texts. A member that had learned a row's text, even by a guess, could not be judged on it."""
    labelled = set(map(normalise, [*known_rows(splits).texts, *(splits.test.texts if splits.test else ())]))
    spellings: dict[str, str] = {}
    left_out = 0
    for text in logs.texts:
        key = normalise(text)
        if key in labelled:
            left_out += 1
        else:
            spellings.setdefault(key, text)
    notes = [f"--unlabelled: a sample of {len(logs.texts):,} distinct texts is used."] if logs.sampled else []
    if left_out:
        notes.append(f"--unlabelled: left out {counted(left_out, 'text')} that the labelled rows have too.")
    return Unlabelled(tuple(spellings.values()), logs, tuple(notes), logs.warnings)
