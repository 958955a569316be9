"""Keeps worker processes running on one socket.

uvicorn's own supervisor kills a worker that is slow to load. With a longer timeout, it instead
hangs that long on a worker that dies before answering its ping.
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from threading import Thread

from app.errors import SegueError
from app.settings import Settings

# Read when a library loads, so that a worker never starts the threads in the first place.
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
_DRAIN_SECONDS = 10

# FAISS can hang after a fork. Even a lone worker is spawned, to inherit nothing from a build.
_spawn = get_context("spawn")


def supervise(listener: socket.socket, settings: Settings, count: int) -> None:
    """Run until SIGINT or SIGTERM. A killed worker is replaced; one that fails stops them all."""
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    faults, report = _spawn.Pipe(duplex=False)
    workers: list[BaseProcess] = []
    try:
        with suppress(KeyboardInterrupt):
            while True:
                while len(workers) < count:
                    workers.append(_start(listener, settings, report))
                ended = wait([worker.sentinel for worker in workers])
                for worker in [worker for worker in workers if worker.sentinel in ended]:
                    worker.join()
                    if (worker.exitcode or 0) > 0:
                        raise SegueError(faults.recv() if faults.poll() else "A worker failed.")
                    print(f"Worker {worker.pid} was stopped. Starting another.", file=sys.stderr)
                    workers.remove(worker)
    finally:
        _stop(workers)


def _start(listener: socket.socket, settings: Settings, report: Connection) -> BaseProcess:
    worker = _spawn.Process(target=_work, args=(listener, settings, report))
    # The worker inherits this, so a Ctrl-C while it is still importing prints no traceback.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        worker.start()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return worker


def _stop(workers: list[BaseProcess]) -> None:
    try:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join(2 * _DRAIN_SECONDS)
    finally:
        for worker in workers:
            worker.kill()


def _work(listener: socket.socket, settings: Settings, report: Connection) -> None:
    # The supervisor has no use for these libraries.
    import uvicorn

    from app.main import create_app

    Thread(target=_stop_with_supervisor, daemon=True).start()
    try:
        app = create_app(settings)
    except SegueError as error:
        report.send(str(error))
        sys.exit(1)
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run([listener])


def _stop_with_supervisor() -> None:
    """A worker that outlived a killed supervisor would hold the port."""
    if supervisor := parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)
