"""`popular`: what people like, whoever asks."""

import numpy as np

from app.engine.arrays import Floats
from app.engine.feedback import Verdict
from app.engine.manifest import POPULAR
from app.engine.text import label
from training.data.dataset import Dataset, Domain
from training.signals.base import Channels, Context, Fit, Prior, Signal, by_length
from training.signals.matrices import averaging, sums

OVERALL = "overall"
"""The channel that ranks a list when nothing is known of the user."""
BY_POPULARITY = {f"{POPULAR}.{OVERALL}": by_length(1.0)}
_DEFAULT = (0.35, 0.5, 1.0)


class Popular(Signal):
    name = POPULAR
    can_be_dropped = False

    def missing(self, data: Dataset) -> None:
        return None

    def fit(self, data: Dataset, context: Context) -> Fit:
        return Fit({target.name: _priors(data, target) for target in data.domains})


def _priors(data: Dataset, target: Domain) -> Channels:
    likes = data.likes[:, target.span]
    counts = np.log1p(sums(likes, 0))
    listed = target.popularity
    # Counts break the ties of a `popularity` column.
    overall = counts if listed is None else listed + counts / 1000
    priors: Channels = {OVERALL: Prior(overall, _DEFAULT)}
    if (later := _later_in_series(target, counts if listed is None else listed)).any():
        priors["series_start"] = Prior(-later, 0.6)
    if not likes.nnz:
        return priors
    if listed is not None:
        priors["likes"] = Prior(counts)
    priors["new"] = Prior((data.contacts[:, target.span].getnnz(axis=0) == 0).astype(np.float32))
    if (recent := _recent(data, target)) is not None:
        priors["recent"] = Prior(recent)
    # People who come from another domain are a crowd of their own, and in it a user with a long
    # history should not count for a hundred others.
    votes = averaging(likes, 0.75)
    for source in data.domains:
        crowd = sums(votes[data.fans(source)], 0)
        priors[f"from_{source.name}"] = Prior(np.log1p(5 * crowd), source=source.name)
    return priors


def _later_in_series(target: Domain, popularity: Floats) -> Floats:
    """1 for each item of a series but its earliest: a newcomer does not start at volume 14."""
    later = np.zeros(len(target), np.float32)
    started = set()
    years = np.array([item.number("year") or np.inf for item in target.items])
    for row in np.lexsort((-popularity, years)):
        for series in map(label, target.items[row].labels("series")):
            later[row] = series in started
            started.add(series)
    return later


def _recent(data: Dataset, target: Domain) -> Floats | None:
    events = data.events
    dated = events[
        target.holds(events.keys) & (events.verdicts == Verdict.LIKE) & ~np.isnan(events.times)
    ]
    if not len(dated):
        return None
    # A high quantile, so that one mistyped year does not make everything else old.
    ages = np.maximum(np.quantile(dated.times, 0.99) - dated.times, 0)
    fresh = np.bincount(dated.keys - target.start, np.exp2(-ages / data.half_life), len(target))
    return np.asarray(np.log1p(fresh), np.float32)
