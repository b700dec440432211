"""Excel workbooks. A row's line is the number that Excel shows beside it."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

from ensemble_search.data import limits
from ensemble_search.data.files import Source
from ensemble_search.data.messages import printable, quote, some
from ensemble_search.data.tables.table import HeaderTest, Table, from_rows, to_cell
from ensemble_search.errors import UserError

_ZIP = b"PK\x03\x04"
SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")

# The opening tag of a cell that holds something, and the number that follows it if one does.
_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*)(?<!/)>(?!</)(?:\s*<(?:\w+:)?v>(\d{1,9})<)?")
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")


def read(source: Source, _: HeaderTest) -> list[Table]:
    """Read each visible sheet that is not empty as a table."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    content, name = source.content, source.name
    try:
        if content.startswith(_ZIP):
            _require_small(zipfile.ZipFile(io.BytesIO(content)), name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        visible = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
        tables = [replace(from_rows(name, _rows(book.get_sheet_by_name(title))), sheet=title) for title in visible]
        hidden = [each.name for each in listed if each.name not in visible and book.get_sheet_by_name(each.name).height]
    except PasswordError:
        raise UserError(f"{name} is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        reason = printable(str(error)[:200])
        raise UserError(f"{name} is damaged, cut off or not an Excel workbook ({reason}). Save it again.") from None
    if hidden:
        source.warnings.append(f"{name}: hidden sheets are not read: {some(hidden, quote)}. Unhide one to use it.")
    tables = [table for table in tables if table.rows]
    if len(tables) == 1:
        return tables
    return [replace(table, name=f"{name} (sheet {printable(table.sheet)})") for table in tables]


def _rows(sheet: Any) -> list[tuple[int, list[str]]]:
    """List a sheet's rows with their numbers, repeating a merged cell's value down the rows that it covers."""
    rows = [list(map(_shown, values)) for values in sheet.to_python(skip_empty_area=False)]
    # A label merged over its group of rows is stored in the first of them only.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in rows[top + 1 : bottom + 1]:
            if left < len(cells):
                cells[left] = rows[top][left]
    return list(enumerate(rows, 1))


def _shown(value: Any) -> str:
    """Write a value as Excel shows it, and saves it in a CSV file."""
    return str(value).upper() if isinstance(value, bool) else to_cell(value)


def _require_small(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse what would exhaust memory. The parser copies shared strings into cells, and fills in empty areas."""
    parts = {info.filename.replace("\\", "/").lower(): info for info in archive.infolist()}
    if "xl/workbook.xml" not in parts:
        raise UserError(f"{name} is an archive, but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
    size = sum(info.file_size for info in parts.values())
    limits.require_unpacked(size, name, "Save the sheet as CSV.")
    shared = archive.read(parts["xl/sharedstrings.xml"]) if "xl/sharedstrings.xml" in parts else b""
    lengths = [len(item) for item in _SHARED_STRING.split(shared)[1:]]
    area = 0
    for info in (info for path, info in parts.items() if path.endswith(".xml") and "sheet" in path):
        last_row, last_column = 0, b""
        for cell in _CELL.finditer(archive.read(info)):
            if address := _ADDRESS.search(cell[1]):
                last_row = max(last_row, int(address[2]))
                last_column = max(last_column, address[1].upper().rjust(7))
            if cell[2] and b't="s"' in cell[1] and int(cell[2]) < len(lengths):
                size += lengths[int(cell[2])]
        letters = last_column.strip().decode()
        area += last_row * sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))
        if area > limits.MAX_CELLS:
            advice = f"A sheet reaches column {letters} and row {last_row}. Copy the table into a new workbook."
            raise limits.exceeded(name, limits.MAX_CELLS, "cells", advice)
    limits.require_unpacked(size, name, "Save the sheet as CSV.")
