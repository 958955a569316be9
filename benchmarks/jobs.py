"""Users who have only a profile, over five folds: popular postings, and postings never seen.

python -m benchmarks.jobs CONFIG
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.engine.manifest import BLEND, POPULAR
from app.engine.query import Query
from app.engine.recommender import Recommender
from training.build import build
from training.config import EvaluationConfig, load_config
from training.data.tables import Tables
from training.evaluation.lists import Served, lists
from training.evaluation.metrics import estimate
from training.evaluation.questions import Question, Task
from training.evaluation.run import Evaluation, Plan

_FOLDS = 5
_K = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    tables = Tables.read(load_config(parser.parse_args().config))
    described = sorted(user for user, values in tables.users.values.items() if values)
    recalls: dict[str, list[float]] = defaultdict(list)
    for fold in np.array_split(np.random.default_rng(0).permutation(described), _FOLDS):
        with TemporaryDirectory() as scratch:
            cold = Path(scratch) / "cold.csv"
            cold.write_text("\n".join(["user_id", *fold]))
            held_out = {"evaluation": EvaluationConfig(cold_users=cold)}
            evaluation = Evaluation(
                replace(tables, config=tables.config.model_copy(update=held_out)), Plan()
            )
            recommender = Recommender(
                build(evaluation.config, evaluation.data, Path(scratch)).bundle
            )
            (task,) = evaluation.tasks
            for model in (BLEND, POPULAR):
                found = lists(task, Served(recommender, task.target.name, model), _K)
                recalls[model] += found.metrics["recall"].tolist()
            seen = evaluation.data.contacts[:, task.target.span].getnnz(axis=0) > 0
            ids = {item.id for item, met in zip(task.target.items, seen, strict=True) if met}
            unseen = _among_unseen(task, recommender, ids)
            recalls["unseen postings"] += unseen
            recalls["unseen postings, by chance"] += [_K / (~seen).sum()] * len(unseen)
    recalls["blend minus popular"] = np.subtract(recalls[BLEND], recalls[POPULAR]).tolist()
    print("| Recall@10 | Users | |")
    for name, values in recalls.items():
        users = [str(number) for number in range(len(values))]
        print(f"| {name} | {len(values)} | {estimate(np.array(values), users)} |")


def _among_unseen(task: Task, recommender: Recommender, seen: set[str]) -> list[float]:
    def ranker(question: Question, count: int) -> tuple[list[int], list[float]]:
        given = dict(question.attributes)
        query = Query(target=task.target.name, k=count, attributes=given, exclude=list(seen))
        result = recommender.recommend(query)
        return result.rows, result.scores

    questions = [replace(q, answers=q.answers - seen) for q in task.questions if q.answers - seen]
    found = lists(replace(task, questions=questions), ranker, _K)
    return list(found.metrics["recall"])


if __name__ == "__main__":
    main()
