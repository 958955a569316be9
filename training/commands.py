"""`segue build`, `segue evaluate` and `segue demo`."""

import shlex
import time
from pathlib import Path
from typing import Any

from app.commands.terminal import plain
from app.errors import SegueError
from app.settings import Settings
from training import build as building
from training.config import load_config
from training.data.dating import items_time
from training.data.tables import Tables
from training.demo.files import EXAMPLE, write_demo
from training.evaluation.splits import split
from training.spreading.cluster import connected
from training.summary import summary


def build(
    config: Path, out: Path, holdout: bool = False, promote: bool = True, ray: str | None = None
) -> None:
    started, loaded = time.monotonic(), load_config(config)
    # Before the files are read: one that changes meanwhile must not seem newer than it was.
    times = {name: items_time(d.items) for name, d in loaded.domains.items() if d.items}
    with connected(ray):
        tables = Tables.read(loaded)
        data = tables.dataset(split(tables).training if holdout else tables.events)
        loaded, notes = tables.config, tables.notes
        del tables  # Its frames take 100 bytes for each interaction.
        built = building.build(loaded, data, out, promote=promote, items_times=times)
    print("\n".join(map(plain, summary(notes, built))))
    version = built.bundle.manifest.version
    done = f"Built {version} in {time.monotonic() - started:.0f} s."
    command = shlex.join(["segue", "promote", str(out), version])
    if built.collapses:
        raise SegueError(
            f"{done} It is kept but not promoted: {'; '.join(built.collapses)}.\n"
            f"If that is as you meant it: {command}"
        )
    print(done, f"It is current in {out}." if promote else f"To serve it: {command}")


def evaluate(config: Path, as_json: bool, report: Path | None, **plan: Any) -> None:
    from training.evaluation.report import as_html
    from training.evaluation.run import Evaluation, Plan
    from training.evaluation.terminal import as_text

    if report and not report.parent.is_dir():
        raise SegueError(f"{report.parent} is no folder.")
    results = Evaluation(Tables.read(load_config(config)), Plan(**plan)).run()
    print(results.model_dump_json(indent=2) if as_json else "\n".join(map(plain, as_text(results))))
    if report:
        report.write_text(as_html(results), encoding="utf-8")


def demo(host: str, port: int, workers: int) -> None:
    from app.commands.serve import serve

    folder = write_demo(Settings().state_dir)
    if not (folder / "models" / "current").exists():
        build(folder / "segue.toml", folder / "models")
    print("The demo's descriptions and postings are model-written, and its users synthetic.")
    serve(folder / "models", host, port, workers, EXAMPLE)
