"""What a server is told at its start, and keeps through every swap of its model."""

from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from serve_app.http.auth import TokenCheck
from trainables.value import Frozen

WAITING_REQUESTS = 64
"""How many of a replica's requests may wait for the LLM at once. As many more may wait to store their feedback."""


class FallbackOptions(Frozen):
    url: str
    model: str
    timeout: PositiveFloat
    calls: PositiveInt
    """The most in any minute, from all replicas together."""


class Options(Frozen):
    token: TokenCheck | None = None
    loopback: bool = False
    """Whether only this machine can reach the server."""
    origins: tuple[str, ...] = ()
    """The sites whose pages may call the server."""
    run: Path | None = None
    """The served run, if it is a local one. Only the node that has it can use this path."""
    log: bool = False
    fallback: FallbackOptions | None = None

    @property
    def waiting_requests(self) -> int:
        """The most requests of one replica that wait for something other than the model."""
        return WAITING_REQUESTS * (self.log + (self.fallback is not None))
