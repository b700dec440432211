"""Checking a server's flags, before anything starts."""

import os
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ensemble_search.errors import UserError
from ensemble_search.llm.endpoint import Endpoint
from ensemble_search.progress import say
from ensemble_search.run import messages
from ensemble_search.run.releases import run_of
from ensemble_search.storage.uri import Location
from serve_app.http.auth import TokenCheck
from serve_app.http.options import Options
from serve_app.http.origins import read_origin

_NEEDS = {
    "log_days": "log",
    "log_megabytes": "log",
    "fallback": "fallback_model",
    "fallback_model": "fallback",
    "fallback_timeout": "fallback",
    "fallback_calls": "fallback",
}


def read_flags(flags: Mapping[str, Any], model: Location, *, loopback: bool) -> Options:
    """Check the flags that are not None, and add the token from this process's environment."""
    given = {name: value for name, value in flags.items() if value is not None}
    for name, needed in _NEEDS.items():
        if name in given and not given.get(needed):
            raise UserError(f"{_flag(name)} needs {_flag(needed)}. Give both, or neither.")
    given["cors"] = [read_origin(origin) for listed in given.get("cors", ()) for origin in listed.split(",")]
    try:
        options = Options(**given, token=TokenCheck.from_environment(), loopback=loopback, run=run_of(model))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise UserError(f"{_flag(str(error['loc'][0]))} is {error['input']!r}. {error['msg']}.") from None
    if options.log and not (options.run and os.access(options.run, os.W_OK)):
        raise UserError(
            f"--log needs a local run that you can write to, and {model} is none. Serve one, or drop --log."
        )
    if options.fallback:
        Endpoint.of(options.fallback, "--fallback")
    return options


def announce(options: Options) -> None:
    """Store the log's retention, and say what will be kept and what will be sent."""
    if options.log and options.run:
        before = messages.retention(options.run)
        kept = messages.Retention(options.log_days or before.days, options.log_megabytes or before.megabytes)
        if kept != before:  # or a full disk would keep the server from starting
            messages.set_retention(options.run, kept)
        say(f"Messages are logged in {options.run}, for {kept.days:g} days and up to {kept.megabytes:g} MB.")
    if options.fallback:
        examples = ", and labelled texts of the run" if options.run else ""
        say(
            f"Rejected and unsure messages go to {options.fallback_model} at {Endpoint.of(options.fallback)}, up to "
            f"{options.fallback_calls:,} a minute, with intents' names and descriptions{examples}."
        )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
