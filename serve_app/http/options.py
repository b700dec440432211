"""What a server is told at its start, and keeps through every swap of its model."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from serve_app.http.auth import TokenCheck
from trainables.value import Frozen

WAITING_REQUESTS = 64
"""How many of a replica's requests may wait for the LLM at once. As many more may wait to store their feedback."""


class Flags(Frozen):
    """What both `serve` and a Serve config file take."""

    log: bool = False
    log_days: PositiveFloat | None = None
    log_megabytes: PositiveFloat | None = None
    """Like `log_days`, None keeps the limit that the run has."""
    cors: tuple[str, ...] = ()
    fallback: str | None = None
    fallback_model: str | None = None
    fallback_timeout: float = Field(5, gt=0, le=30)
    fallback_calls: PositiveInt = 600
    """The most in any minute, from all replicas together."""


class Options(Flags):
    token: TokenCheck | None = None
    loopback: bool = False
    """Whether only this machine can reach the server."""
    run: Path | None = None
    """The local run that the model is from. Only the sidecar is sure to be on the node that has it."""
    sidecar: str | None = None
    """On Ray, the name of the sidecar's actor."""

    @property
    def waiting_requests(self) -> int:
        """The most requests of one replica that wait for the sidecar. With 0, replicas need none."""
        return WAITING_REQUESTS * (self.log + bool(self.fallback))
