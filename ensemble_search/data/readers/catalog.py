"""The table of readers. A new format is one file, here, in ../exports or in ../tools, and one row."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from ensemble_search.data.dataset import Item
from ensemble_search.data.exports import (
    alexa,
    bundle,
    clu,
    dialogflow_csv,
    dialogflow_cx,
    dialogflow_es,
    lex_v1,
    lex_v2,
    luis_json,
    luis_lu,
    nlpjs,
    reading,
    snips,
    watson,
    wit,
)
from ensemble_search.data.exports.reading import Platform
from ensemble_search.data.files import Source
from ensemble_search.data.readers import (
    conll,
    fasttext,
    rasa,
    rasa_assistant,
    rasa_json,
    rasa_markdown,
    rasa_project,
    seq_files,
    unlabelled,
)
from ensemble_search.data.tables import delimited, json_records, parquet, rows, workbook
from ensemble_search.data.tools import label_studio, prodigy, spacy_pairs
from ensemble_search.errors import UserError

Test = Callable[[Source], bool]
TextReader = Callable[[Source], unlabelled.TextRows]


@dataclass(frozen=True)
class Reader:
    """How to recognise a format, and how to read it."""

    recognises: Test
    read: Callable[[Source], Iterable[Item]]
    suffixes: tuple[str, ...] = ()
    """The suffixes by which its files are found in a folder of splits."""
    tables: rows.TableFormat | None = None
    """The cells of a format that has columns, in which a factor table may come too."""
    texts: TextReader | None = None
    """How it gives texts that have no labels, if logs come in this format."""


def _tabular(
    recognises: Test, tables: rows.TableFormat, suffixes: tuple[str, ...], texts: TextReader | None = None
) -> Reader:
    texts = texts or partial(unlabelled.from_tables, tables)
    return Reader(recognises, partial(rows.examples, tables), suffixes, tables, texts)


def _tool(recognises: Test, tables: rows.TableFormat) -> Reader:
    """Make the row of a labelling tool's JSON, which may be in a file or in memory."""

    def is_its_json(source: Source) -> bool:
        is_json = source.suffix in json_records.SUFFIXES and source.content and source.encoding
        return bool(source.in_memory or is_json) and recognises(source)

    return Reader(is_its_json, partial(rows.examples, tables))


def _rasa(recognises: Test, items: Callable[[Source], Iterable[Item]], suffixes: tuple[str, ...] = ()) -> Reader:
    """Make the row of one of Rasa's formats, which are read together with the assistant's settings."""
    return Reader(recognises, lambda source: rasa_assistant.complete(items(source), source), suffixes)


def _refused(recognises: Test, reason: str, as_logs_too: bool = False) -> Reader:
    """Make the row of a format that is recognised only to be refused, with `reason`."""

    def refuse(source: Source) -> NoReturn:
        raise UserError(f"{source.name} {reason}")

    return Reader(recognises, refuse, texts=refuse if as_logs_too else None)


def _starts_with(*signatures: bytes) -> Test:
    return lambda source: source.content.startswith(signatures)


def _has_keys(*keys: str) -> Test:
    """Make the test for JSON whose start has all these keys, at any depth."""
    return lambda source: json_records.recognises(source) and all(re.search(rf'"{k}"\s*:', source.head) for k in keys)


def _part_of(platform: str, *keys: str) -> Reader:
    """Make the row that refuses a single file taken out of a platform's export."""
    return _refused(_has_keys(*keys), f"is only a part of what {platform} exports. Give the export's zip or folder.")


# Each may come as a file, a zip or a folder. Those that are told by their paths stand first, so that the rest of
# their files are never opened.
PLATFORMS = (
    Platform("Dialogflow CX", dialogflow_cx.find, dialogflow_cx.read),
    Platform("Dialogflow ES", dialogflow_es.find, dialogflow_es.read),
    Platform("Lex", lex_v2.find, lex_v2.read),
    Platform("Wit.ai", wit.find, wit.read),
    Platform("Lex", lex_v1.find, lex_v1.read),
    Platform("Alexa", alexa.find, alexa.read),
    Platform("LUIS", luis_json.find, luis_json.read),
    Platform("Azure CLU", clu.find, clu.read),
    Platform("Watson Assistant", watson.find, watson.read),
    Platform("Snips", snips.find, snips.read),
    Platform("NLP.js", nlpjs.find, nlpjs.read),
    Platform("Dialogflow CX", dialogflow_csv.find, dialogflow_csv.read),
    Platform("LUIS", luis_lu.find, luis_lu.read, joins=True),
    Platform("Rasa", rasa_markdown.find, rasa_markdown.read),
)
_is_export, _read_export = partial(reading.recognises, PLATFORMS), partial(reading.read, PLATFORMS)

# The first that recognises a source reads it. So a particular format stands above the general one in which it is
# written, such as zip or JSON, and whatever is not text stands above the first row that asks for text.
READERS = (
    _tool(prodigy.recognises, prodigy.read),
    _tool(label_studio.recognises, label_studio.read),
    _tool(spacy_pairs.recognises, spacy_pairs.read),
    _tabular(lambda source: source.in_memory, json_records.read, (), unlabelled.from_memory),
    Reader(seq_files.recognises, seq_files.read),
    # Dialogflow's folders hold credentials, which the search for Rasa's files would open.
    Reader(lambda each: each.is_folder and (each.path / "agent.json").exists() and _is_export(each), _read_export),
    _rasa(rasa_project.recognises, rasa_project.items),
    Reader(bundle.is_zip, _read_export),
    _tabular(_starts_with(*workbook.SIGNATURES), workbook.read, (".xlsx", ".xlsm", ".xls")),
    _tabular(_starts_with(b"PAR1"), parquet.read, (".parquet",), unlabelled.from_parquet),
    _refused(_starts_with(b"\x1f\x8b"), "is compressed. Unpack it first.", as_logs_too=True),
    _refused(_starts_with(b"%PDF-"), "is a PDF. Save the table as CSV or .xlsx.", as_logs_too=True),
    _refused(_starts_with(b"ARROW1"), "is an Arrow file. Save the table as Parquet or CSV.", as_logs_too=True),
    _refused(lambda source: source.suffix == ".blob", reading.BLOB),
    _refused(snips.is_yaml, "is in Snips's YAML. Turn it into JSON with `snips-nlu generate-dataset`."),
    _refused(lambda source: source.suffix == ".qna", "holds questions and answers, not intents. Give the .lu file."),
    _rasa(rasa.recognises, rasa.items, rasa.SUFFIXES),
    _rasa(rasa_json.recognises, rasa_json.items),
    _rasa(rasa_markdown.recognises, rasa_markdown.items),
    Reader(_is_export, _read_export, (".lu",)),
    _part_of("Dialogflow ES", "mlMinConfidence"),
    _part_of("Dialogflow ES", "webhookUsed", "responses"),
    _part_of("Dialogflow ES", "userDefined", "data"),
    _part_of("Dialogflow CX", "defaultLanguageCode"),
    _part_of("Dialogflow", "trainingPhrases", "parts"),
    _part_of("Lex", "parentIntentSignature"),
    _part_of("Lex", "metaData", "fileFormat"),
    _part_of("Wit.ai", "zip-command"),
    _refused(_has_keys("publishingInformation"), "is an Alexa skill's manifest. Give its interaction model."),
    _tabular(json_records.recognises, json_records.read, json_records.SUFFIXES, unlabelled.from_json),
    Reader(fasttext.recognises, fasttext.read, (".txt", ".ft")),
    Reader(seq_files.is_iob, seq_files.read_iob),
    Reader(conll.recognises, conll.read, conll.SUFFIXES),
    _tabular(lambda source: not source.is_folder, delimited.read, delimited.SUFFIXES, unlabelled.from_text),
)
SUFFIXES = {suffix for reader in READERS for suffix in reader.suffixes}


def reader_of(source: Source) -> Reader | None:
    """Find the first reader that recognises a source. Every file has one, but not every folder."""
    return next((reader for reader in READERS if reader.recognises(source)), None)


def text_reader_of(source: Source) -> TextReader:
    """Find how a file gives texts without labels. A file's preview is enough."""
    return next(reader.texts for reader in READERS if reader.texts and reader.recognises(source))
