"""`segue serve`: binds the port, and keeps workers running on it."""

import os
import signal
import socket
from functools import partial
from ipaddress import ip_address
from multiprocessing import Pipe, parent_process
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from pydantic import SecretStr
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from app.api.key_file import stored_key
from app.commands.greeting import greet
from app.engine import releases
from app.errors import SegueError
from app.settings import Settings

# Read when a library loads, so that a worker never starts the threads in the first place.
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
# uvicorn kills a worker that does not answer for this long, and loading can hold the GIL.
_SILENT_SECONDS = 300
_DRAIN_SECONDS = 10


def serve(
    models: Path, host: str, port: int, workers: int, example: dict[str, Any] | None = None
) -> None:
    """Serve until interrupted. `example` is the body of the curl line that is printed."""
    settings = Settings.read().model_copy(update={"models": models})
    releases.current(models)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        key_file = None
        if not settings.api_keys and not ip_address(address).is_loopback:
            key_file, key = stored_key(settings.state_dir)
            settings.api_key = SecretStr(key)
        greeting = partial(greet, address, port, settings.api_keys, key_file, example)
        Thread(target=greeting, daemon=True).start()
        _supervise(listener, settings, workers)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SegueError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from None


def _supervise(listener: socket.socket, settings: Settings, workers: int) -> None:
    """Even one worker is spawned, so that it inherits nothing from a build in this process."""
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    faults, report = Pipe(duplex=False)
    config = uvicorn.Config(
        partial(_start_worker, settings, report),
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_worker_healthcheck=_SILENT_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    supervisor = Multiprocess(config, [listener])
    supervisor.run()
    if faults.poll():
        raise SegueError(faults.recv())
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise SegueError("A worker could not start.")


def _start_worker(settings: Settings, report: Connection) -> ASGIApp:
    from app.main import create_app  # The supervisor has no use for the engine's libraries.

    Thread(target=_stop_with_supervisor, daemon=True).start()
    try:
        return create_app(settings)
    except SegueError as error:
        report.send(str(error))
        raise SystemExit(STARTUP_FAILURE) from None


def _stop_with_supervisor() -> None:
    """A worker that outlived a killed supervisor would hold the port."""
    if supervisor := parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)
