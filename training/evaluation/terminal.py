"""An evaluation as tables of plain text."""

from collections.abc import Iterator

from training.evaluation.results import Results


def as_text(results: Results) -> Iterator[str]:
    yield f"{results.heading}; 95% intervals over users"
    for task in results.tasks:
        yield f"\n{task.source} to {task.target}: {task.users:,} users, {task.questions:,} lists"
        yield (
            f"{'model':<10}{'NDCG':<25}{'HR':>7}{'recall':>8}{'prec.':>8}{'MRR':>8}"
            f"{'coverage':>10}{'novelty':>9}"
        )
        for name, model in task.models.items():
            yield (
                f"{name:<10}{model.ndcg!s:<25}{model.hr.value:7.4f}{model.recall.value:8.4f}"
                f"{model.precision.value:8.4f}{model.mrr.value:8.4f}"
                f"{model.coverage:10.1%}{model.novelty:9.1f}"
            )
        blend = task.models["blend"]
        yield f"blend minus popular: {blend.over_popular}"
        yield f"blend minus the best signal ({task.best_signal}): {blend.over_best_signal}"
        for name, errors in task.rating_errors.items():
            yield f"ratings by {name}: RMSE {errors['rmse']:.3f}, MAE {errors['mae']:.3f}"
