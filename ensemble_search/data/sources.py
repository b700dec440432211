"""What the DATA and FILE arguments name, read into rows."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ensemble_search.data import public
from ensemble_search.data.dataset import Dataset, Example, Item, ReadOptions, Splits, to_dataset
from ensemble_search.data.files import Source, entries, nearest_path
from ensemble_search.data.logs import MOST_TEXTS, Logs, count_texts
from ensemble_search.data.memory import InMemory, Origin
from ensemble_search.data.messages import counted, noting, printable, quote, some
from ensemble_search.data.names import Split, is_split, split_named
from ensemble_search.data.own_files import options_beside_data
from ensemble_search.data.readers import rasa, rasa_project, seq_files
from ensemble_search.data.readers.catalog import SUFFIXES, reader_of, text_reader_of
from ensemble_search.data.readers.unlabelled import TextRows, streamed_lines
from ensemble_search.errors import UserError, did_you_mean
from ensemble_search.storage.files import digest

SAMPLE = Path(__file__).parent / "sample"
_NO_ROWS = "has no rows with both a text and a label"
_SAMPLE_CREDIT = "The built-in sample is model-written. It is for trying the commands, not for measuring accuracy."


def load_splits(
    data: str | InMemory | None, validation: Origin | None, test: Origin | None, options: ReadOptions
) -> Splits:
    """Read DATA: a file, a folder of splits, a Rasa folder, a public name or rows in memory. None is the sample."""
    flagged: dict[Split, Origin | None] = {"validation": validation, "test": test}
    wanted: list[Split] = ["train", *(split for split, path in flagged.items() if path is None)]

    def read_flagged(options: ReadOptions) -> dict[Split, Dataset]:
        return {
            split: read_labelled(path, options_beside_data(path, options), _name_beside(path, data))
            for split, path in flagged.items()
            if path
        }

    # Read first, so that a mistake in these is reported before any download, unless they need the training intents.
    given = {} if options.multi_label else read_flagged(options)
    plain = ReadOptions(multi_label=options.multi_label)
    if data is None:
        splits = replace(_read_folder(SAMPLE, wanted, plain), name="sample", credit=_SAMPLE_CREDIT)
    elif isinstance(data, InMemory):
        splits = _read_memory(data, wanted, options)
    elif os.path.isdir(data):  # noqa: PTH112, as Path("") would be the current folder
        splits = _read_folder(Path(data), wanted, options)
    elif os.path.lexists(data):
        splits = _read_splits(_run_name(Path(data)), Path(data), options)
    elif data.lower() in public.SETS:
        splits = public.load(data.lower(), plain)
    else:
        hint = nearest_path(Path(data)) or did_you_mean(data.lower(), public.SETS)
        raise UserError(
            f"{printable(data) or repr(data)}: no such file or folder, and not the name of a public data set "
            f"({', '.join(public.SETS)}).{hint}"
        )
    given = given or read_flagged(replace(options, known_intents=splits.train.intents))
    return replace(splits, validation=given.get("validation", splits.validation), test=given.get("test", splits.test))


def read_labelled(path: Origin, options: ReadOptions, name: str = "") -> Dataset:
    """Read a file or folder of rows to judge a model by. There is at least one."""
    source = Source(path, options, name)
    return _require_rows(_read(source), source)


def read_descriptions(path: Origin, options: ReadOptions) -> Mapping[str, str]:
    """Read the file of `--descriptions`. The flags that name DATA's columns do not hold for it."""
    source = Source(path, replace(options_beside_data(path, options), text_column=None, label_column=None))
    advice = "--descriptions takes a table with the columns `intent` and `description`, and one row an intent."
    try:
        descriptions = _read(source).descriptions
    except UserError as error:
        raise UserError(f"{error} {advice}") from error
    if not descriptions:
        raise UserError(f"{source.name} describes no intent. {advice}")
    return descriptions


def _require_rows(dataset: Dataset, source: Source) -> Dataset:
    if not dataset:
        problem = "has only descriptions. Give it as DATA or to --descriptions" if dataset.descriptions else _NO_ROWS
        raise UserError(" ".join([f"{source.name} {problem}.", *dataset.warnings[:3]]))
    return dataset


def _read(source: Source) -> Dataset:
    """Read what is not DATA's training rows. Agreement with an LLM is no accuracy, so its rows are left out."""
    with noting(source.warnings):
        return to_dataset(_without_llm_rows(source), source.name, source.warnings, source.options)


def _without_llm_rows(source: Source) -> Iterator[Item]:
    left_out = 0
    for item in _items(source):
        if isinstance(item, Example) and item.pick == "llm":
            left_out += 1
        else:
            yield item
    if left_out:
        source.warnings.append(f"{source.name}: left out {counted(left_out, 'row')} that an LLM labelled.")


def _items(source: Source) -> Iterable[Item]:
    if not (reader := reader_of(source)):
        problem = "is a folder with no Rasa NLU files, no seq.in and no platform's export"
        raise UserError(f"{source.name} {problem}. Give the path of a file.")
    return reader.read(source)


def _read_splits(name: str, path: Origin, options: ReadOptions) -> Splits:
    """Read one source as DATA, holding out the rows that it marks for validation or testing, unless all are such."""
    source = Source(path, options)
    held_out: list[Example] = []

    def training_items() -> Iterator[Item]:
        has_rows = False
        for item in _items(source):
            if isinstance(item, Example) and item.split != "train":
                held_out.append(item)
            else:
                has_rows = has_rows or isinstance(item, Example)
                yield item
        if not has_rows:
            yield from held_out
            held_out.clear()

    with noting(source.warnings):
        train = to_dataset(training_items(), source.name, source.warnings, options)
    options = replace(options, known_intents=train.known_intents)
    validation, test = (
        to_dataset((row for row in held_out if row.split == split), source.name, options=options)
        for split in ("validation", "test")
    )
    return Splits(name, train if train.descriptions else _require_rows(train, source), validation or None, test or None)


def read_texts(origin: Origin, options: ReadOptions) -> TextRows:
    """Read texts that need no labels."""
    source = Source(origin, options)
    if source.in_memory:
        return text_reader_of(source)(source)
    if options.text_column and source.path.is_fifo():
        raise UserError(f"{source.name} is read as one utterance a line, so it has no --text-column. Give a file.")
    if not source.path.is_file():  # a look at a pipe's start would use it up
        return streamed_lines(source.path, options.encoding)
    return text_reader_of(source.preview)(source)


def read_logs(path: Origin, options: ReadOptions, most: int = MOST_TEXTS, beside_data: bool = False) -> Logs:
    """Read and count logs. Set `beside_data` if the flags were given for DATA."""
    rows = _read_beside_data(path, options) if beside_data else read_texts(path, options)
    logs = count_texts(rows.texts(), most)
    if not logs.total:
        raise UserError(
            f"{printable(path.name)} has no texts. Give one utterance a line, or a table with a column `text`."
        )
    return replace(logs, warnings=tuple(rows.warnings))


def _read_beside_data(path: Origin, options: ReadOptions) -> TextRows:
    """Read the column that `--text-column` names if the logs have it, and else find their texts as usual."""
    options = options_beside_data(path, options)
    if options.text_column and not options.text_column.isdecimal():
        with suppress(UserError):
            return read_texts(path, options)
    return read_texts(path, replace(options, text_column=None))


def _read_memory(data: InMemory, wanted: Sequence[Split], options: ReadOptions) -> Splits:
    """Read splits in memory. They are named after their intents, so that unlike tasks get different runs."""
    parts: dict[Split, InMemory] = {} if data.splits else {"train": data}
    others = []
    for key, part in data.splits.items():
        named = split_named(key)
        if named and is_split(key) and named[0] not in parts:
            parts[named[0]] = part
        else:
            others.append(key)
    if "train" not in parts:
        raise UserError(
            f"{data.name} has no split named train, only {some(list(data.splits), quote)}. Give the one to train on, "
            f"such as {next(iter(data.splits.values())).argument}."
        )
    own = _read_splits("", parts["train"], options)
    train = own.train
    options = replace(options, known_intents=train.intents)
    held_out = {split: _read(Source(parts[split], options)) for split in wanted[1:] if split in parts}
    # Many a public set keeps its test labels secret, and gives -1 in their place.
    warnings = [f"{parts[split].name} {_NO_ROWS}, and is not used." for split, rows in held_out.items() if not rows]
    if others:
        warnings.append(f"{data.name}: splits not read: {some(others, quote)}.")
    train = replace(train, warnings=(*train.warnings, *warnings))
    name = f"data-{digest(ascii(train.known_intents).encode())[:6]}"
    return Splits(name, train, held_out.get("validation") or own.validation, held_out.get("test") or own.test)


def _read_folder(folder: Path, wanted: Sequence[Split], options: ReadOptions) -> Splits:
    """Read a folder of split files, or else a Rasa project or an export."""
    source = Source(folder, options)
    paths = _split_files(folder, wanted)
    others = [path for path in entries(folder) if path.suffix.lower() in SUFFIXES]
    if not paths and not reader_of(source):
        names = some([path.name for path in others], quote)
        hint = f" To use one of its files ({names}), give that file's path." if others else ""
        raise UserError(f"{source.name} has no train file, such as train.csv, no export and no Rasa NLU files.{hint}")
    if not paths:
        return _read_splits(_run_name(folder), folder, options)
    project = _project_files(source, paths["train"])
    paths = {"train": folder} if project else paths
    own = _read_splits(_run_name(folder), paths["train"], options)
    options = replace(options, known_intents=own.train.intents)
    datasets = {split: read_labelled(path, options) for split, path in paths.items() if split != "train"}
    unread = [path.name for path in others if path not in (*project, *paths.values()) and split_named(path.stem)]
    warnings = own.train.warnings
    if unread and (project or len(wanted) == 3):  # a file that a flag replaces is left unread on purpose
        warnings += (f"Not read, though named like a split: {some(unread, quote)}.",)
    train = replace(own.train, warnings=warnings)
    return Splits(own.name, train, datasets.get("validation", own.validation), datasets.get("test", own.test))


def _split_files(folder: Path, wanted: Collection[Split]) -> dict[Split, Path]:
    """Find the file of each split, such as `dev.csv` or `bank.test`. Empty if none is for training."""
    # (the other words of a name) -> split -> files
    groups: dict[tuple[str, ...], dict[Split, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in entries(folder):
        if not (path.is_file() or seq_files.is_folder(path)):
            continue
        known = path.suffix.lower() in SUFFIXES or path.is_dir()
        if (known or is_split(path.suffix)) and (named := split_named(path.stem if known else path.name)):
            groups[named[1]][named[0]].append(path)
    trained = [rest for rest, group in groups.items() if "train" in group]
    if not trained:
        return {}
    if len(trained) > 1 and () not in trained:
        raise _several_files_error(folder, "train", [path for rest in trained for path in groups[rest]["train"]])
    found = {**groups.get((), {}), **groups[min(trained)]}
    for split in wanted:
        if len(found.get(split, ())) > 1:
            raise _several_files_error(folder, split, found[split])
    return {split: paths[0] for split, paths in found.items() if split in wanted}


def _several_files_error(folder: Path, split: Split, paths: list[Path]) -> UserError:
    advice = "Give the path of one" if split == "train" else f"Choose one with --{split}"
    names = some([path.name for path in paths], quote)
    return UserError(f"{printable(str(folder))} has several {split} files: {names}. {advice}, or move the others away.")


def _project_files(folder: Source, train: Path) -> list[Path]:
    """List the NLU files of a Rasa project in which `train` only seems to be the training split."""
    # Beside other NLU files, `train.yml` is one more of them: its intents may be about trains.
    # Beside a project's `data`, `training_notes.txt` is no split either.
    if train.suffix.lower() in rasa.SUFFIXES or ((folder.path / "data").is_dir() and not is_split(train.stem)):
        found = [file.path for file in rasa_project.nlu_files(folder)]
        return [] if all(split_named(path.stem) for path in found) else found
    return []


def _name_beside(path: Origin, data: str | InMemory | None) -> str:
    """Name a file for messages, with its folder if it would be mistaken for DATA."""
    if isinstance(path, Path) and isinstance(data, str) and Path(data).name == path.name:
        return f"{path.parent.name}/{path.name}"
    return path.name


def _run_name(path: Path) -> str:
    """Name a run after its data: `atis` for `atis/train.csv`, and `bot` for `bot/data/nlu.yml`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100, as `resolve` would follow a link to a meaningless name
    names = [path.name if path.is_dir() else path.stem, *(parent.name for parent in path.parents[:3])]
    telling = (name for name in names if not is_split(name) and name.lower() not in ("data", "nlu"))
    return next((name for name in telling if name.strip(". ")), "data")
