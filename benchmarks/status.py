"""How long `status` takes with a million logged messages, beside the same run with none.

python -m benchmarks.status [--messages N]
"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import product_command, write_rows
from ensemble_search import search
from ensemble_search.families import toy
from ensemble_search.run import labels, messages
from ensemble_search.traffic.promotion import promote

_AT_ONCE, _LABELS, _DAYS = 10_000, 2000, 28


def seconds_of_status(run: Path) -> float:
    """Time the whole command, with the start of Python, and give the best of three."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run(product_command("status", run), check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return min(times)


def fill(run: Path, count: int) -> None:
    """Log distinct messages over four weeks, and label some as if `review` had drawn them."""
    rows, start, step = toy.rows(), time.time() - _DAYS * 86_400, _DAYS * 86_400 / count

    def message(number: int) -> messages.Message:
        text, intent = rows[number % len(rows)]
        answer, source = intent if number % 7 else None, None if number % 10 else "fallback"
        return messages.Message(start + number * step, "model", f"{text} {number}", answer, source=source)

    for first in range(0, count, _AT_ONCE):
        messages.append(run, list(map(message, range(first, min(count, first + _AT_ONCE)))))
    drawn = [message(number).text for number in range(0, count, max(1, count // _LABELS))]
    messages.remember_picks(run, dict.fromkeys(drawn, "random"))
    labels.add(run, [labels.Label(text, ("greet",), "random") for text in drawn], "sitting")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    count = parser.parse_args().messages
    with TemporaryDirectory() as folder:
        run = Path(folder, "run")
        search(write_rows(Path(folder, "train.csv"), toy.rows()), out=run, members=["tfidf"])
        promote(run)
        empty = seconds_of_status(run)
        fill(run, count)
        full = seconds_of_status(run)
        print(f"status: {empty:.2f} s with no log, and {full:.2f} s with {messages.count(run):,} messages")
        print(f"ratio: {full / empty:.2f}")


if __name__ == "__main__":
    main()
