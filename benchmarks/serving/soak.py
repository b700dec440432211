"""Ten minutes of full load from 32 clients: errors, and the memory of all the server's processes."""

import time
from pathlib import Path

from benchmarks.serving.arguments import command_line
from testbed.servers import load, serving, summary

SAMPLES = 10


def soak(model: Path, kind: str, texts: list[str], seconds: int) -> None:
    with serving(model, kind) as server:
        print(f"{'seconds':>8}{'requests':>12}{'all MB (PSS)':>14}{'replica MB':>12}")
        totals = []
        with load(server, [{"text": text} for text in texts], clients=32) as replies:
            start = time.monotonic()
            for _ in range(SAMPLES):
                time.sleep(seconds / SAMPLES)
                total, replica = (
                    sum(process.memory_full_info().pss for process in group) / 1e6
                    for group in (server.processes(), server.replicas())
                )
                totals.append(total)
                print(f"{time.monotonic() - start:>8.0f}{len(replies):>12,}{total:>14.0f}{replica:>12.0f}", flush=True)
    print(summary(replies))
    print(f"Memory changed by {totals[-1] - totals[0]:+.0f} MB from the first sample to the last.")


def main() -> None:
    given = command_line(__doc__, 600, "of load", ["ray"])
    for kind in given.servers:
        soak(given.model, kind, given.texts, given.seconds)


if __name__ == "__main__":
    main()
