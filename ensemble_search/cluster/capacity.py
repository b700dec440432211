"""What the cluster has or can start, and what each job asks of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import ray

from ensemble_search.errors import UserError
from ensemble_search.settings import Config

Resources = Mapping[str, float]


@dataclass(frozen=True)
class Capacity:
    nodes: tuple[Resources, ...]
    threads: int
    jobs_per_gpu: int

    @classmethod
    def of_cluster(cls, config: Config) -> Self:
        nodes = tuple(node["Resources"] for node in ray.nodes() if node["Alive"])
        if max(node.get("CPU", 0) for node in nodes) < config.threads_per_job:
            raise UserError(
                f"A job needs {config.threads_per_job} CPUs, and no node of the cluster has as many. "
                "Lower threads_per_job in the --config file, or add a node."
            )
        return cls(nodes, config.threads_per_job, config.jobs_per_gpu)

    @property
    def has_gpus(self) -> bool:
        return any(node.get("GPU") and node.get("CPU", 0) >= self.threads for node in self.nodes)

    def request(self, gpu: bool, memory: float) -> dict[str, float]:
        """Asking for memory keeps a machine with many cores from starting more jobs than it can hold."""
        wanted: dict[str, float] = {"CPU": self.threads}
        if gpu and self.has_gpus:
            # Rounded down to Ray's precision, so that the shares of one GPU never add up to more than it.
            wanted["GPU"] = 10_000 // self.jobs_per_gpu / 10_000
        suitable = [node for node in self.nodes if all(node.get(name, 0) >= need for name, need in wanted.items())]
        return {**wanted, "memory": int(min(memory, max(node.get("memory", memory) for node in suitable)))}

    def slots(self, request: Resources) -> int:
        """How many such jobs can run at once."""
        fitting = (min(node.get(name, 0) / need for name, need in request.items()) for node in self.nodes)
        return max(1, sum(int(count + 1e-9) for count in fitting))
