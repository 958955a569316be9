"""An evaluation as tables of plain text."""

from collections.abc import Iterator

from training.evaluation.results import Results, SegmentedResult


def as_text(results: Results) -> Iterator[str]:
    yield f"{results.heading}; 95% intervals over users"
    for task in results.tasks:
        yield ""
        yield f"{task.source} to {task.target}: {task.users:,} users, {task.questions:,} lists"
        yield (
            f"{'model':<12}{'NDCG':<25}{'HR':>7}{'recall':>8}{'prec.':>8}{'MRR':>8}"
            f"{'coverage':>10}{'novelty':>9}"
        )
        for name, model in task.models.items():
            yield (
                f"{name:<12}{model.ndcg!s:<25}{model.hr.value:7.4f}{model.recall.value:8.4f}"
                f"{model.precision.value:8.4f}{model.mrr.value:8.4f}"
                f"{model.coverage:10.1%}{model.novelty:9.1f}"
            )
        blend = task.models["blend"]
        yield f"blend minus popular: {blend.over_popular}"
        yield f"blend minus the best signal ({task.best_signal}): {blend.over_best_signal}"
        for name, errors in task.rating_errors.items():
            yield f"ratings by {name}: RMSE {errors['rmse']:.3f}, MAE {errors['mae']:.3f}"
        for group in task.by_column:
            ndcg = ", ".join(f"{name} {group.ndcg[name]}" for name in ("blend", "popular"))
            yield f"{results.by} {group.name} ({group.users:,} users): NDCG {ndcg}"
        if task.segmented:
            yield from _modes(task.segmented)


def _modes(result: SegmentedResult) -> Iterator[str]:
    yield ""
    yield (
        f"segmented, as a classifier: {result.negatives} negatives, "
        f"{result.base_rate:.1%} liked; the build chose {result.chosen}"
    )
    for mode, found in result.modes.items():
        low, high = found.auc_interval
        yield (
            f"{mode:<16}AUC [{low:.4f}, {high:.4f}]  log loss {found.log_loss}  "
            f"minus one_for_all {found.over_one_for_all}"
        )
    tables = {"all users": {mode: found.overall for mode, found in result.modes.items()}}
    for segment in result.segments:
        size = f"{segment.training_users:,} users in training, {segment.users:,} here"
        tables[f"{segment.name} ({size})"] = segment.modes
    yield f"{'':<18}{'AUC':>7}{'log loss':>10}{'calib.':>8}{'accuracy':>10}"
    for name, modes in tables.items():
        yield name
        for mode, own in modes.items():
            if own:
                yield (
                    f"  {mode:<16}{own.auc:7.4f}{own.log_loss:10.4f}"
                    f"{own.calibration_error:8.4f}{own.accuracy:10.4f}"
                )
