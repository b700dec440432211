"""The `ui` command."""

import os
import signal
import sys
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from ensemble_search.errors import UserError, writing_to
from ensemble_search.run.finding import is_run
from ensemble_search.storage.uri import Uri, locate
from ensemble_search.threads import SWITCH_SECONDS
from serve_app.http.auth import TOKEN_VARIABLE, TokenCheck
from serve_app.launch.listener import Listener
from serve_app.ui.app import create_app


def show_page(run: str, *, host: str, port: int) -> None:
    """Serve a run's page until stopped. A folder that is missing or empty becomes a new run."""
    listener, token = Listener.checked(host, port, haproxy=False), TokenCheck.from_environment()
    if token is None and not listener.loopback:
        raise UserError(
            f"At {listener.url}, anyone who reaches this machine could read the run's messages and change its live "
            f"model. Set {TOKEN_VARIABLE} to a long secret, or leave --host out."
        )
    with listener.open() as listening:
        app = create_app(_run_folder(run), token)
        app.state.inbox.prepare()
        # Keys are answered while messages are picked in the background. A retraining keeps all its threads.
        sys.setswitchinterval(SWITCH_SECONDS)
        threadpool_limits(1)
        config = uvicorn.Config(
            app, ws="none", proxy_headers=False, access_log=False, log_level="error", timeout_graceful_shutdown=5
        )
        # Uvicorn passes a signal on once its requests are done. A usual exit would abort an encoder that is picking.
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, lambda *_: os._exit(0))
        print(f"The page of {run} is at {listener.url}. Ctrl-C stops it.", flush=True)
        uvicorn.Server(config).run([listening])


def _run_folder(run: str) -> Path:
    folder = locate(run)
    if isinstance(folder, Uri):
        raise UserError(f"The page writes into its run, which needs a local one. Copy {folder} to this machine.")
    with writing_to(folder):
        is_new = not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))
        if not (is_new or is_run(folder)):
            raise UserError(f"{folder} is not a run. Give the folder that a search wrote, or a new one to start in.")
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
