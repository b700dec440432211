"""What `serve --log` costs, in single-text requests a second from 32 clients. MODEL must be a run, or its model.

Needs wrk. A server with the flag and one without serve a copy of the run, and take turns of three seconds. The log
writes once a second, so a turn holds all but the last of its writes.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from benchmarks.serving.arguments import command_line
from benchmarks.serving.wrk import measure, require_wrk
from ensemble_search.run import messages
from testbed.servers import serving

CLIENTS, TURN_SECONDS, PAUSE_SECONDS = 32, 3, 1.2


@contextmanager
def copied_run(model: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copytree(model.parent, Path(folder, "run"), ignore=shutil.ignore_patterns("jobs"))


def main() -> None:
    given = command_line(__doc__, 24, "for each server, with and without", ["standalone"])
    require_wrk()
    for kind in given.servers:
        with copied_run(given.model) as run, serving(run, kind) as plain, serving(run, kind, "--log") as logging:
            rates: dict[object, list[float]] = {plain: [], logging: []}
            for turn in range(1 + given.seconds // TURN_SECONDS):
                for server in (plain, logging)[:: (-1) ** turn]:
                    rates[server].append(measure(server, given.texts, TURN_SECONDS, CLIENTS).per_second)
                    time.sleep(PAUSE_SECONDS if server is logging else 0)
            without, logged = rates[plain][1:], rates[logging][1:]  # the first turn warms up
            ratios = [ours / theirs for ours, theirs in zip(logged, without, strict=True)]
            print(
                f"{kind}: {mean(without):,.0f} a second, and {mean(logged):,.0f} with --log. The median ratio is "
                f"{median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f}). {messages.count(run):,} messages were "
                f"logged, and {logging.metric('logged_messages_total', outcome='dropped'):.0f} dropped."
            )


if __name__ == "__main__":
    main()
