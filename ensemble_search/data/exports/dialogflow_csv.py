"""Dialogflow CX's CSV file of intents, in which a row with no name goes on with the intent above it."""

import re

from ensemble_search.data.exports.agent import Agent
from ensemble_search.data.exports.bundle import Bundle
from ensemble_search.data.exports.templates import Part, slot, split
from ensemble_search.data.json_nodes import Place
from ensemble_search.data.names import words
from ensemble_search.data.tables import delimited
from ensemble_search.data.tables.table import Cells, cell_at, width
from ensemble_search.errors import UserError

_COLUMNS = ("intentdisplayname", "language", "phrase")
_MARK = re.compile(r"\(([^()]+)\)\[@([^\[\],]+)(?:,([^\[\]]*))?\]")


def find(bundle: Bundle) -> list[str]:
    if not bundle.is_file or not re.search(r"(?i)intent.?display.?name", bundle.source.head):
        return []
    cut = delimited.samples(bundle.source.head.split("\n"))
    return bundle.paths if any(_is_header(cells) for rows in cut.values() for cells in rows) else []


def read(bundle: Bundle, _: str, agent: Agent) -> None:
    [table] = delimited.read(bundle.source, _is_header)
    table = table.under(*(table.find_header(_is_header) or (_COLUMNS, 0)))
    columns = [_column_names(table.header).index(name) for name in _COLUMNS]
    intent = language = ""
    for line, cells in table.numbered():
        if _is_header(cells):
            continue
        name, code, phrase = (cell_at(cells, at).strip() for at in columns)
        if width(cells) > width(table.header):
            # The phrase has a comma and no quotes, as in the example in Dialogflow's docs.
            if columns[-1] != width(table.header) - 1:
                raise UserError(f"{table.name} line {line} has too many cells. Put its phrase in double quotes.")
            phrase = table.typed[line - 1].split(table.delimiter, columns[-1])[-1].rstrip(table.delimiter)
        intent = name or intent
        language = code or language
        agent.intents.add(intent)
        if phrase:
            agent.add(Place(table.name, line), intent, split(phrase, _MARK, _part), language)


def _column_names(cells: Cells) -> list[str]:
    return ["".join(words(cell)) for cell in cells]


def _is_header(cells: Cells) -> bool:
    return set(_COLUMNS) <= set(_column_names(cells))


def _part(mark: re.Match[str]) -> Part:
    entity = mark[2].strip()
    return mark[1] if entity == "sys.ignore" else slot(entity, (mark[3] or "").strip(), mark[1])
