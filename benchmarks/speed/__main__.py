"""How many times as fast as a bare encoder each feature is through each interface, the worst first.

Both sides get the same texts, and the threads that they take by default; set OMP_NUM_THREADS=1 for one each.
A row is ranked by the lower of its two ratios. The servers need wrk, which shares their cores.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.speed.cases import CASES, Case, prepared
from benchmarks.speed.interfaces import Cell, by_commands, in_python, over_http

SERVERS = ["standalone", "ray"]
INTERFACES = ["python", "commands", *SERVERS]


def cells(case: Case, interfaces: Sequence[str], seconds: int) -> Iterator[Cell]:
    if "python" in interfaces:
        yield from in_python(case)
    if "commands" in interfaces:
        yield from by_commands(case)
    if servers := [kind for kind in SERVERS if kind in interfaces]:
        yield from over_http(case, servers, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--seconds", type=int, default=5, help="of each load on a server")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=Path, default=Path("runs/speed"), help="where models are kept, and found again")
    arguments, rows = parser.parse_args(), []
    for name in arguments.cases:
        case = prepared(name, arguments.data, arguments.runs.resolve())
        for interface, ours, bare in cells(case, arguments.interfaces, arguments.seconds):
            by_cpu, by_clock = bare.cpu / ours.cpu, bare.clock / ours.clock
            ratios, costs = f"{by_cpu:.1f} | {by_clock:.1f}", f"{1000 * ours.cpu:,.2f} | {1000 * bare.cpu:,.2f}"
            rows.append((min(by_cpu, by_clock), f"| {name} | {interface} | {ratios} | {costs} |"))
            print(rows[-1][1], file=sys.stderr, flush=True)
    print("| Case | Interface | Times as fast, per CPU second | By the clock | CPU ms a text | The bare encoder's |")
    print("|---|---|---|---|---|---|", *(line for _, line in sorted(rows)), sep="\n")


if __name__ == "__main__":
    main()
