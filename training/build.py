"""From a dataset to a published bundle."""

import sqlite3
import warnings
from dataclasses import dataclass
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from app.engine.bundle import Bundle
from app.engine.manifest import SEGMENTED
from app.errors import SegueError
from app.settings import Settings
from training.blend.learn import learn
from training.bundle.publishing import publish
from training.bundle.writing import write_bundle
from training.config import Config
from training.data.dataset import Dataset
from training.segmented.learn import Learned
from training.signals import SIGNALS
from training.signals.base import Context, Signal
from training.work import CORES


@dataclass(frozen=True)
class Built:
    bundle: Bundle
    remarks: dict[str, list[str]]
    """By signal."""
    segmented: dict[str, Learned]
    collapses: list[str]
    """Against the bundle that was current, which then still is."""


def build(
    config: Config,
    data: Dataset,
    models: Path,
    keep_all: bool = False,
    promote: bool = True,
    items_times: dict[str, float] | None = None,
) -> Built:
    """With `keep_all`, a signal that the blend does not use stays in the bundle, as if listed."""
    signals, remarks = _signals(config, data)
    if keep_all:
        listed = config.model.model_copy(update={"signals": [s.name for s in signals]})
        config = config.model_copy(update={"model": listed})
    context = Context(config.model.seed, config.model.encoder, Settings().cache_dir)
    try:
        models.mkdir(parents=True, exist_ok=True)
        with threadpool_limits(CORES), warnings.catch_warnings():
            # A solver that stops short still has an answer, and held-out users judge it.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = learn(data, signals, context, config.model.tuning_seconds)
            remarks |= {name: fit.remarks for name, fit in model.fits.items()}
            bundle, collapses = publish(
                models,
                lambda path, version: write_bundle(
                    path, version, config, data, model, items_times or {}
                ),
                promote,
                Settings().keep_versions,
            )
    except OSError as error:
        # NumPy gives a short write no errno.
        cause = f"{error.strerror}." if error.strerror else f"{error}. Is the disk full?"
        raise SegueError(f"{error.filename or models}: {cause}") from error
    except sqlite3.Error as error:
        raise SegueError(f"The cache in {context.cache} failed: {error}.") from error
    for name, signal in model.signals.items():
        settings = [f"{setting} {getattr(signal, setting):g}" for setting in signal.choices]
        dropped = [] if name in bundle.manifest.signals else ["dropped: it did not help"]
        remarks[name] = dropped or [*remarks[name], *settings]
    if model.segmented:
        remarks[SEGMENTED] = [f"{name}: {one.remark}" for name, one in model.segmented.items()]
    return Built(bundle, remarks, model.segmented, collapses)


def _signals(config: Config, data: Dataset) -> tuple[list[Signal], dict[str, list[str]]]:
    """The signals to fit, and why each of the others cannot be."""
    usable: list[Signal] = []
    remarks = {}
    for name in filter(config.model.wants, SIGNALS):
        signal = config.model.signal(name)
        if (missing := signal.missing(data)) is None:
            usable.append(signal)
        elif config.model.signals:
            raise SegueError(f"The signal {name} needs {missing}.")
        else:
            remarks[name] = [f"left out: it needs {missing}"]
    return usable, remarks
