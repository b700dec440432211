"""Where replicas post their counts. A scrape reaches one replica, which can then answer for all of them."""

import asyncio
import time
from contextlib import suppress

import ray
from pydantic import BaseModel
from ray import serve

from ensemble_search.execution import private
from serve_app.http.metrics import Counts

_POST_SECONDS = 2
_STOPPED_AFTER_SECONDS = 10
_GONE_AFTER_SECONDS = 120
_FAILED_SWAPS = "ensemble-search-failed-swaps"


class _Post(BaseModel):
    time: float
    counts: Counts


def add_failed_swap() -> None:
    """Count a failed swap. No replica sees it happen, and the count outlasts them all."""
    private.kv_put(_FAILED_SWAPS, "count", str(_failed_swaps() + 1))


def _failed_swaps() -> int:
    return int(private.kv_get(_FAILED_SWAPS, "count") or 0)


class SharedCounts:
    """One replica's access to the counts of its application, which are in Ray's key-value store."""

    def __init__(self, counts: Counts) -> None:
        context = serve.get_replica_context()
        self._namespace = f"ensemble-search-counts-{context.app_name}"
        self._replica = context.replica_id.unique_id
        self._counts = counts
        # Posts go out in order, so that no counter is ever seen to fall.
        self._lock = asyncio.Lock()

    async def keep_posting(self) -> None:
        while True:
            with suppress(ray.exceptions.RayError):
                await self._post()
            await asyncio.sleep(_POST_SECONDS)

    async def read(self) -> dict[str, Counts]:
        """Return each replica's latest counts. A stopped one stays for a while, so that its last are scraped."""
        self._counts.failed_swaps = await asyncio.to_thread(_failed_swaps)
        await self._post()
        return await asyncio.to_thread(self._read_and_drop_stale)

    async def _post(self) -> None:
        async with self._lock:
            post = _Post(time=time.time(), counts=self._counts).model_dump_json()
            await asyncio.to_thread(private.kv_put, self._namespace, self._replica, post)

    def _read_and_drop_stale(self) -> dict[str, Counts]:
        found = {}
        for key in private.kv_keys(self._namespace):
            if stored := private.kv_get(self._namespace, key):
                post = _Post.model_validate_json(stored)
                if post.time < time.time() - _STOPPED_AFTER_SECONDS:
                    post.counts.model_id = None
                if post.time > time.time() - _GONE_AFTER_SECONDS:
                    found[key] = post.counts
                else:
                    private.kv_delete(self._namespace, key)
        return found
