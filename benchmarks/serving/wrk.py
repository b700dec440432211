"""Sending texts with the wrk program, which takes far less of the shared cores than a Python client."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from testbed.servers import Server

_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, e.status, e.connect + e.read + e.write + e.timeout,
        latency:percentile(50), latency:percentile(99), latency.max)
end
"""


@dataclass(frozen=True)
class Figures:
    sent_per_second: float
    per_second: float
    """Those that got 200."""
    refused: int
    broken: int
    p50_ms: float
    p99_ms: float
    slowest_ms: float
    cpu_ms: float
    """Per request, over all the server's processes."""


def require_wrk() -> None:
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs the wrk program.")


def measure(server: Server, texts: list[str], seconds: int, clients: int, batch: int = 1) -> Figures:
    """Send the texts round and round, `batch` in each request."""

    def cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:4]) for process in server.processes())

    with tempfile.TemporaryDirectory() as folder:
        script, bodies = Path(folder, "script.lua"), Path(folder, "bodies.jsonl")
        script.write_text(_SCRIPT)
        lists = [texts[start : start + batch] for start in range(0, len(texts) - batch + 1, batch)]
        sent = [{"texts": some} if batch > 1 else {"text": some[0]} for some in lists]
        bodies.write_text("".join(json.dumps(each) + "\n" for each in sent))
        options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
        before = cpu_seconds()
        output = subprocess.check_output(["wrk", *options, server.url, "--", str(bodies)], timeout=seconds + 60)
    requests, took, refused, broken, p50, p99, slowest = map(float, output.splitlines()[-1].split())
    rates = 1e6 * requests / took, 1e6 * (requests - refused) / took
    cpu_ms = 1000 * (cpu_seconds() - before) / max(requests, 1)
    return Figures(*rates, int(refused), int(broken), p50 / 1000, p99 / 1000, slowest / 1000, cpu_ms)
