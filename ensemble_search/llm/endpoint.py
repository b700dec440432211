"""Where an LLM is, and the key that it is sent."""

import os
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from ensemble_search.errors import UserError

KEY_VARIABLE = "ENSEMBLE_SEARCH_LLM_KEY"
_PROVIDERS_VARIABLES = {"api.openai.com": "OPENAI_API_KEY", "api.typesafe.ai": "TYPESAFE_API_KEY"}
"""A provider's own variable is read only for that provider's host, so that no other is sent its key."""
_CHAT = "/chat/completions"
_SYSTEM_ONE = "/systemone"


@dataclass(frozen=True)
class Endpoint:
    url: str
    """In full. Its query may hold a secret, so show and store `str(endpoint)` instead."""

    @classmethod
    def of(cls, url: str, flag: str = "The LLM's URL") -> Self:
        """Check the URL that `flag` gave, and the key. A base URL, such as http://localhost:8080/v1, is completed."""
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UserError(f"{flag} must be an http or https URL, such as http://localhost:8080/v1.")
        if "@" in parts.netloc:
            raise UserError(f"{flag} holds a user or a password. Leave them out, and put the key in {KEY_VARIABLE}.")
        path = parts.path.rstrip("/") or "/v1"
        if not path.endswith((_CHAT, _SYSTEM_ONE)):
            path += _SYSTEM_ONE if parts.hostname == "api.typesafe.ai" else _CHAT
        endpoint = cls(parts._replace(path=path, fragment="").geturl())
        key = endpoint.key()
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"The LLM's key has a character that no key has. Set {KEY_VARIABLE} to the key alone.")
        return endpoint

    def __str__(self) -> str:
        return self.url.partition("?")[0]

    @property
    def host(self) -> str:
        return str(urlsplit(self.url).hostname)

    @property
    def is_system_one(self) -> bool:
        return str(self).endswith(_SYSTEM_ONE)

    def key(self) -> str:
        """Read the key from the environment. It is empty if there is none, as a local server needs none."""
        variables = (KEY_VARIABLE, _PROVIDERS_VARIABLES.get(self.host, KEY_VARIABLE))
        return next((os.environ[name].strip() for name in variables if os.environ.get(name)), "")
