"""How soon a server is ready, and its memory: python -m benchmarks.footprint MODELS

Memory is read on Linux, after three-like requests from one domain to another, and after every kind
of request between all domains. A further worker costs what it adds to the proportional set sizes of
all the server's processes.
"""

import argparse
import gc
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from app.engine import releases
from app.engine.bundle import Bundle
from benchmarks.load import Body, wrk
from benchmarks.traffic import PLAIN, Traffic
from tests.servers import SEGUE, eventually, metric, running_segue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=6, help="of load before memory is read")
    options = parser.parse_args()
    folder = releases.current(options.models)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"Bundle: {size / 1e6:.0f} MB")
    print(f"segue --help: {statistics.median(_help() for _ in range(9)):.2f} s")
    ready = [_ready(options.models) for _ in range(options.repeats)]
    print(f"From the command to its first answer: {statistics.median(ready):.1f} s", flush=True)
    plain, requests = _requests(folder)
    gc.collect()
    _, resident = _memory(options.models, 1, plain, options.seconds)
    print(f"One worker, after three-like requests: {resident:.0f} MB resident")
    (one, resident), (three, _) = (
        _memory(options.models, n, requests, options.seconds) for n in (1, 3)
    )
    print(f"After all kinds: {resident:.0f} MB resident; with its supervisor, {one:.0f} MB PSS")
    print(f"Each further worker: {(three - one) / 2:.0f} MB PSS")


def _help() -> float:
    began = time.perf_counter()
    subprocess.run([*SEGUE, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def _ready(models: Path) -> float:
    began = time.perf_counter()
    with (
        TemporaryDirectory() as state,
        running_segue("serve", models, env={"SEGUE_STATE_DIR": state}),
    ):
        return time.perf_counter() - began


def _requests(folder: Path) -> tuple[list[Body | str], list[Body | str]]:
    """Plain ones, and a mixture. The bundle is closed again, or it would share the pages."""
    bundle = Bundle(folder)
    names = list(bundle.catalog.domains)
    pairs = zip(names, names[1:] + names[:1], strict=True)
    by_pair = [Traffic(bundle, source, target).kinds() for source, target in pairs]
    kinds = [kind for own in by_pair for kind in own.values() if kind.route == "/recommend"]
    mixture = [kind.make() for n in range(1_000) for kind in kinds if n < kind.count / 10]
    return by_pair[0][PLAIN].requests(), mixture


def _memory(
    models: Path, workers: int, requests: list[Body | str], seconds: int
) -> tuple[float, float]:
    """Megabytes: the PSS of all the processes, and the RSS of the largest."""
    with (
        TemporaryDirectory() as state,
        running_segue(
            "serve", models, "--workers", workers, env={"SEGUE_STATE_DIR": state}
        ) as served,
        httpx.Client(base_url=served.url, trust_env=False) as client,
    ):
        eventually(lambda: metric(client, "segue_bundle_workers") == workers)
        wrk(f"{served.url}/recommend", requests, workers * seconds, connections=16 * workers)
        root = psutil.Process(served.process.pid)
        sizes = [one.memory_full_info() for one in (root, *root.children(recursive=True))]
    return sum(one.pss for one in sizes) / 1e6, max(one.rss for one in sizes) / 1e6


if __name__ == "__main__":
    main()
