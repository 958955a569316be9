"""An evaluation as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.evaluation.metrics import Estimate
from training.evaluation.results import Results, TaskResult

_ACCENT, _MUTED = "#1f6feb", "#8b98a9"


def as_html(results: Results) -> str:
    templates = Environment(loader=PackageLoader("training.evaluation", "."), autoescape=True)
    return templates.get_template("report.html").render(
        results=results, side_by_side=_side_by_side, by_length=_by_length
    )


def _side_by_side(task: TaskResult) -> str:
    figure, axes = _canvas()
    estimates = [model.ndcg for model in task.models.values()]
    colors = [_ACCENT] + [_MUTED] * (len(estimates) - 1)
    values = [estimate.value for estimate in estimates]
    axes.barh(list(task.models), values, xerr=_errors(estimates), color=colors, capsize=3)
    axes.invert_yaxis()
    axes.set(title="Signals side by side", xlabel="NDCG")
    return _image(figure)


def _by_length(task: TaskResult) -> str:
    figure, axes = _canvas()
    labels = [f"{group.name}\n({group.users:,})" for group in task.by_history_length]
    for name in dict.fromkeys(["blend", task.best_signal, "popular"]):
        estimates = [group.ndcg[name] for group in task.by_history_length]
        values = [estimate.value for estimate in estimates]
        axes.errorbar(labels, values, _errors(estimates), label=name, marker="o", capsize=3)
    axes.legend(frameon=False)
    axes.set(title="Quality by history length", xlabel="likes known (users)", ylabel="NDCG")
    axes.set_ylim(bottom=0)
    return _image(figure)


def _errors(estimates: Sequence[Estimate]) -> list[list[float]]:
    return [
        [max(estimate.value - estimate.low, 0) for estimate in estimates],
        [max(estimate.high - estimate.value, 0) for estimate in estimates],
    ]


def _canvas() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
