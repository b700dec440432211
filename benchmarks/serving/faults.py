"""Each server under load: a swap, a broken swap and, of two replicas on Ray Serve, a killed one."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.serving.arguments import command_line
from testbed.servers import KINDS, Server, load, put_in_place, rewritten, serving, summary, wait_for

CLIENTS = 8


def under_load(name: str, server: Server, texts: list[str], seconds: int, event: Callable[[], None]) -> None:
    with load(server, [{"text": text} for text in texts], clients=CLIENTS) as replies:
        time.sleep(seconds)
        start = time.monotonic()
        event()
        took = time.monotonic() - start
        time.sleep(seconds)
    print(f"  {name}, over in {took:.0f} s: {summary(replies)}")


def faults(server: Server, model: Path, live: Path, texts: list[str], seconds: int) -> None:
    def swap(broken: bool, message: str) -> None:
        before = server.get("/model")["id"]
        put_in_place(rewritten(model, live.with_name(f"broken-{broken}"), broken=broken), live)
        server.wait_for_output(message)
        if (server.get("/model")["id"] == before) != broken:
            raise RuntimeError("The wrong model is being served.")

    def kill() -> None:
        server.replicas()[0].kill()
        wait_for(lambda: set(+server.answers_by_replica()) - set(known), "a new replica to answer")

    under_load("Swap", server, texts, seconds, lambda: swap(False, "Now serving model"))
    under_load("Broken swap", server, texts, seconds, lambda: swap(True, "The previous model is still serving."))
    if server.replicas():
        wait_for(lambda: len(server.replicas()) == 2, "the replaced replicas to stop")
        known = server.answers_by_replica()
        under_load("Kill, until the new replica answers", server, texts, seconds, kill)


def main() -> None:
    given = command_line(__doc__, 3, "of load before and after each event", KINDS)
    for kind in given.servers:
        print(kind, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            live = Path(shutil.copytree(given.model, Path(folder, "model")))
            with serving(live, kind, replicas=1 if kind == "standalone" else 2) as server:
                faults(server, given.model, live, given.texts, given.seconds)


if __name__ == "__main__":
    main()
