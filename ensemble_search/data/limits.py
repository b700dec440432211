"""The most that a labelled file may hold. Each limit is far above real use, and docs/reference/data.md states it."""

from ensemble_search.errors import UserError
from trainables import text

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
"""For what a workbook, a Parquet file or a zip unpacks to."""
MAX_FILES = 100_000
"""In a zip or folder that holds an export."""
MAX_ROWS = 2_000_000
MAX_LINES = 4_000_000
"""For CSV and fastText files, empty lines included."""
MAX_CELLS = 20_000_000
MAX_INTENTS = 10_000
MAX_ENTITY_TYPES = 2_000
MAX_TEXT_LENGTH = text.MAX_TEXT_LENGTH
MAX_LABEL_LENGTH = 1_000
MAX_NESTING = 50
MAX_YAML_LENGTH = 32 * 2**20
"""In characters. YAML is slow to parse, and this is about half a million examples."""
MAX_ALIAS_GROWTH = 10
"""How many times its own length a YAML file may become when its aliases are expanded."""
FEWER_COLUMNS = "Keep only the columns of texts and labels."


def exceeded(place: str, limit: int, unit: str, advice: str = "Use a part of the data.") -> UserError:
    """Make the error for a limit that is passed."""
    return UserError(f"{place} is past the limit of {limit:,} {unit}. {advice}")


def too_deep(place: str) -> UserError:
    return exceeded(place, MAX_NESTING, "levels of nesting", "Keep only the texts and their labels.")


def label_too_long(place: str) -> UserError:
    advice = "If that column holds no labels, set --label-column."
    return exceeded(place, MAX_LABEL_LENGTH, "characters in a label", advice)


def require_unpacked(size: int, place: str, advice: str) -> None:
    """Refuse content whose size, once unpacked, is past the limit."""
    if size > MAX_UNPACKED_BYTES:
        raise exceeded(place, MAX_UNPACKED_BYTES // 2**20, "MB unpacked", advice)
