"""Which web pages are the user's own. Any page that is open in a browser can post to a server that it reaches."""

import ipaddress
import re
from collections.abc import Collection, Mapping

from ensemble_search.errors import UserError

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def read_origin(given: str) -> str:
    """Return an origin as browsers write it. Raises UserError for anything else, such as `*` or a page's URL."""
    origin = given.strip().lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise UserError(f"--cors has {given!r}. Name each site, with no path or wildcard, as in https://example.com.")
    return origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], ""))


def is_from_another_site(headers: Mapping[str, str], named: Collection[str], *, has_token: bool) -> bool:
    """Say whether a browser sent a POST for a page that is neither of a `named` origin nor the server's own."""
    origin, host = headers.get("origin"), headers.get("host", "")
    if origin is None:
        return headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if origin in named:
        return False
    # By DNS rebinding, another site's name can come to mean this server. That site's page would not know the token.
    return origin.partition("://")[2] != host or not (has_token or is_direct(host))


def is_direct(host: str) -> bool:
    """Say whether a Host header has an IP address or `localhost`, which nobody's DNS can point elsewhere."""
    name = re.sub(r":[0-9]+$", "", host).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
