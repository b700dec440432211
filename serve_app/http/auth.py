"""The token that a server may require."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

TOKEN_VARIABLE = "ENSEMBLE_SEARCH_TOKEN"


@dataclass(frozen=True)
class TokenCheck:
    """A salted hash of the token. The token itself is never handed on, so no other process can show or log it."""

    salt: str
    digest: str

    @classmethod
    def from_environment(cls) -> Self | None:
        """Hash the token that the environment holds. None if it holds none."""
        # A secret that was read from a file often ends in a newline.
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        salt = secrets.token_hex(16)
        return cls(salt, _digest(salt, os.fsencode(token))) if token else None

    def accepts(self, offered: bytes) -> bool:
        return hmac.compare_digest(_digest(self.salt, offered), self.digest)


def bearer_token(headers: Mapping[str, str]) -> bytes | None:
    """Read the token of an Authorization header, if it has one. Starlette decoded its bytes as Latin-1."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return bearer.strip().encode("latin-1") if scheme.lower() == "bearer" else None


def _digest(salt: str, token: bytes) -> str:
    return hashlib.sha256(salt.encode() + token).hexdigest()
