"""Does `ensemble-search check` read a million rows in under 2 GB, in time that is linear in rows?

python -m benchmarks.check_scale [DATA_FOLDER] [--rows N] [--formats csv,jsonl,...]
"""

import argparse
import csv
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FORMATS = ("csv", "jsonl", "json", "txt", "parquet", "xlsx")
MAX_GIGABYTES = 2.0
MAX_GROWTH = 1.5
"""The most that the time per row may grow from a tenth of the rows to all of them. Quadratic time would give 10."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Processor time of the whole command."""
    gigabytes: float
    """Its peak resident memory."""


def rows(source: Path, number: int) -> Iterator[tuple[str, str]]:
    """Real utterances with a serial number, so that none is a duplicate that would take no memory in an index."""
    with source.open(encoding="utf-8", newline="") as file:
        real = [(" ".join(row["text"].split()), row["label"]) for row in csv.DictReader(file)]
    for index in range(number):
        text, label = real[index * 7919 % len(real)]
        yield f"{text} {index}", label


def write(path: Path, source: Path, number: int) -> None:
    pairs = rows(source, number)
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist([{"text": text, "label": label} for text, label in pairs]), path)
        return
    if path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [("text", "label"), *pairs]:
            sheet.append(row)
        book.save(path)
        return
    records = (json.dumps({"text": text, "label": label}) for text, label in pairs)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([("text", "label"), *pairs])
        elif path.suffix == ".txt":
            file.writelines(f"__label__{label} {text}\n" for text, label in pairs)
        else:
            file.write("\n".join(records) if path.suffix == ".jsonl" else "[" + ",\n".join(records) + "]")


def measure(path: Path, source: Path, number: int) -> Cost:
    # Written by another process: a child's peak memory starts from its parent's.
    with multiprocessing.Pool(1) as pool:
        pool.apply(write, (path, source, number))
    command = [sys.executable, "-c", "from ensemble_search.cli import main; main()", "check", str(path), "--json"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if process.returncode or json.load(output)["rows"] != number:
            raise SystemExit(f"check did not read all {number:,} rows of {path.name}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", default="csv", help=f"Any of {','.join(FORMATS)}; txt is fastText.")
    arguments = parser.parse_args()
    formats = arguments.formats.split(",")
    if not set(formats) <= set(FORMATS):
        parser.error(f"--formats takes {','.join(FORMATS)}")
    source, sizes = arguments.data / "banking77" / "train.csv", (100, arguments.rows // 10, arguments.rows)
    print("| Format | " + " | ".join(f"CPU s, {size:,} rows" for size in sizes) + " | Growth per row | Peak GB |")
    print("|---" * 6 + "|")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        for name in formats:
            start, tenth, whole = costs = [measure(Path(folder) / f"rows.{name}", source, size) for size in sizes]
            # Start-up is taken off both, or it would hide growth.
            growth = (whole.seconds - start.seconds) / (10 * (tenth.seconds - start.seconds))
            met &= growth <= MAX_GROWTH and whole.gigabytes < MAX_GIGABYTES
            times = " | ".join(f"{cost.seconds:.2f}" for cost in costs)
            print(f"| {name} | {times} | {growth:.2f}x | {whole.gigabytes:.2f} |", flush=True)
    print(f"Under {MAX_GIGABYTES:g} GB with growth of at most {MAX_GROWTH}x: {'met' if met else 'NOT met'}")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
