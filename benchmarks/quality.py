"""Segue beside tuned iALS and popularity, on the same training rows.

python -m benchmarks.quality CONFIG [--negatives 999] [--without-twins] [--longer-tables]
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.engine import releases
from app.engine.arrays import Floats, Mask
from app.engine.bundle import Bundle
from app.engine.feedback import Verdict
from app.engine.manifest import BLEND, POPULAR
from app.engine.recommender import Recommender
from benchmarks.ials import tuned_ials
from training.build import build
from training.config import ModelConfig, load_config
from training.data.dataset import Dataset
from training.data.tables import Tables
from training.evaluation.lists import Lists, Ranker, Served, lists
from training.evaluation.metrics import estimate
from training.evaluation.questions import Task
from training.evaluation.run import Evaluation, Plan

_K = 10
_LONGER = 8
_TWIN_JACCARD = 0.6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--negatives", type=int)
    parser.add_argument("--without-twins", action="store_true")
    parser.add_argument("--longer-tables", action="store_true")
    options = parser.parse_args()

    with TemporaryDirectory() as scratch:
        bundle = _timed_build(options.config, Path(scratch) / "default")
        tables = Tables.read(load_config(options.config))
        test = Evaluation(tables, Plan(negatives=options.negatives))
        valid = Evaluation(tables, Plan(negatives=options.negatives, part="valid"))
        baselines = tuned_ials(valid.tasks, test.data)
        segue = Recommender(bundle)
        longer = _longer_tables(test, bundle, Path(scratch)) if options.longer_tables else None
        for task in test.tasks:
            target = task.target.name
            rankers: dict[str, Ranker] = {
                "Segue": Served(segue, target, BLEND),
                str(baselines[target]): baselines[target],
                "popularity": Served(segue, target, POPULAR),
            }
            if longer:
                rankers[f"Segue, tables {_LONGER} times as long"] = Served(longer, target, BLEND)
            found = {name: lists(task, ranker, _K) for name, ranker in rankers.items()}
            twins = _twins(task, test.data) if options.without_twins else None
            print("\n".join(_table(task, found, twins)), flush=True)


def _timed_build(config: Path, models: Path) -> Bundle:
    started = time.monotonic()
    command = ["segue", "build", str(config), "--out", str(models), "--holdout"]
    subprocess.run([sys.executable, "-m", *command], check=True, stdout=sys.stderr)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"Built in {time.monotonic() - started:.0f} s and {peak:.1f} GB.")
    return Bundle(releases.current(models))


def _longer_tables(test: Evaluation, bundle: Bundle, scratch: Path) -> Recommender:
    """The same settings but for the tables' length, with every item scored."""
    settings = {name: dict(values) for name, values in bundle.manifest.settings.items()}
    for values in settings.values():
        if "neighbors" in values:
            values["neighbors"] *= _LONGER
    model = ModelConfig(encoder=test.config.model.encoder, tuning_seconds=0, **settings)
    built = build(test.config.model_copy(update={"model": model}), test.data, scratch / "longer")
    return Recommender(built.bundle, exhaustive=True)


def _table(task: Task, found: dict[str, Lists], twins: Mask | None) -> Iterator[str]:
    users = [question.user for question in task.questions]
    yield f"\n{task.source} to {task.target.name}: {len({*users}):,} users, {len(users):,} lists"
    extra = "" if twins is None else f" NDCG@10 without the {twins.mean():.0%} twin rows |"
    yield f"| Model | NDCG@10 | HR@10 | Distinct items | Segue's lead |{extra}"
    for name, own in found.items():
        ndcg: Floats = own.metrics["ndcg"]
        cells = [
            name,
            str(estimate(ndcg, users)),
            f"{own.metrics['hr'].mean():.4f}",
            f"{len({row for rows in own.rows for row in rows}):,}",
            str(estimate(found["Segue"].metrics["ndcg"] - ndcg, users)),
            *([] if twins is None else [f"{ndcg[~twins].mean():.4f}"]),
        ]
        yield f"| {' | '.join(cells)} |"


def _twins(task: Task, data: Dataset) -> Mask:
    """Questions whose answer seems to be one of the user's own items, listed in both domains.

    That is, at least two paired users have both, and they are most of either's paired users.
    """
    paired = np.all([data.fans(domain) for domain in data.domains], axis=0)
    users_of = data.likes[paired].sign().T.tocsr()
    counts = users_of.getnnz(axis=1)
    key_of = {item.id: task.target.start + row for row, item in enumerate(task.target.items)}
    twins = []
    for question in task.questions:
        own = question.history.keys[question.history.verdicts == Verdict.LIKE]
        answers = [key_of[answer] for answer in question.answers if answer in key_of]
        both = (users_of[own] @ users_of[answers].T).toarray()
        either = counts[own, None] + counts[answers] - both
        twins.append(((both >= 2) & (both >= _TWIN_JACCARD * either)).any())
    return np.array(twins)


if __name__ == "__main__":
    main()
