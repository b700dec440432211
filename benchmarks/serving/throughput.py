"""Single-text requests a second from 32 clients, against a bare encoder; and HTTP's answers against `predict`'s.

Needs wrk. The servers run one after another, on the same cores as wrk.
"""

import os
import sys

import httpx

from benchmarks.serving.arguments import command_line
from benchmarks.serving.wrk import measure, require_wrk
from ensemble_search.model.classifier import Classifier
from ensemble_search.model.prediction import Prediction
from testbed.servers import KINDS, Server, free_port, launched, serving

CLIENTS = 32
WARM_UP_SECONDS = 2
COMPARED_TEXTS = 3000


def report(name: str, server: Server, texts: list[str], seconds: int) -> float:
    measure(server, texts, WARM_UP_SECONDS, CLIENTS)
    busy, alone = measure(server, texts, seconds, CLIENTS), measure(server, texts, WARM_UP_SECONDS, 1)
    print(
        f"{name:<34}{busy.per_second:>8,.0f}{busy.p50_ms:>9.1f}{busy.p99_ms:>9.1f}{busy.refused + busy.broken:>8}"
        f"{busy.cpu_ms:>9.2f}{alone.p50_ms:>17.1f}",
        flush=True,
    )
    return busy.per_second


def agreement(server: Server, expected: list[Prediction]) -> str:
    texts, served = [each["text"] for each in expected], []
    for start in range(0, len(texts), 1000):
        body = {"texts": texts[start : start + 1000]}
        response = httpx.post(f"{server.url}/predict", json=body, timeout=90, trust_env=False)
        served += response.raise_for_status().json()["predictions"]
    pairs = list(zip(served, expected, strict=True))
    same = sum(ours["intent"] == theirs["intent"] for ours, theirs in pairs)
    gap = max(abs(ours["confidence"] - theirs["confidence"]) for ours, theirs in pairs)
    return f"the same intent for {same:,} of {len(pairs):,} texts; confidences differ by at most {gap:.1e}"


def main() -> None:
    given = command_line(__doc__, 10, "for each server", KINDS)
    model, texts, seconds = given.model, given.texts, given.seconds
    require_wrk()
    cores = len(os.sched_getaffinity(0))
    expected = Classifier.load(model).predict(texts[:COMPARED_TEXTS])
    print(f"{cores} cores, {CLIENTS} clients, {seconds} s each")
    print(f"{'':<34}{'req/s':>8}{'p50 ms':>9}{'p99 ms':>9}{'errors':>8}{'CPU ms':>9}{'1 client, p50 ms':>17}")
    bare, ours, agreements = {}, {}, []
    for workers in sorted({1, cores}):
        port, threads = free_port(), cores // workers
        command = [sys.executable, "-m", "benchmarks.serving.baseline", str(port), str(workers)]
        with launched(command, port, {"OMP_NUM_THREADS": str(threads)}) as server:
            server.wait_for_output("Application startup complete", times=workers)
            server.wait_for_output("Uvicorn running")
            name = f"bare, {workers} workers x {threads} threads"
            bare[name] = report(name, server, texts, seconds)
    for kind, replicas in dict.fromkeys([*((kind, 1) for kind in KINDS), ("ray", cores), ("haproxy", cores)]):
        if kind not in given.servers:
            continue
        with serving(model, kind, replicas=replicas) as server:
            name = f"{kind}, --replicas {replicas}"
            ours[name] = report(name, server, texts, seconds)
            agreements.append(f"HTTP ({name}) against predict: {agreement(server, expected)}")
    for name, rate in ours.items():
        print(f"{name}: {rate / max(bare.values()):.2f}x the faster bare set-up")
    print(*agreements, sep="\n")


if __name__ == "__main__":
    main()
