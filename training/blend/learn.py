"""Cross-fits the blend: signals never see the rows from which their weights are learned."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from app.engine.manifest import BLEND, POPULAR, SEGMENTED, Quality, Weights
from training.blend.folds import Fold, Pair, folds
from training.blend.late import weigh_late
from training.blend.pools import Pool, pool
from training.blend.sharpening import sharpened
from training.blend.tuning import tuned
from training.blend.weights import WeightFit
from training.data.dataset import Dataset
from training.segmented.learn import Learned, learn_segmented
from training.signals.base import Channels, Context, Fit, Late, Signal, channels_of, defaults_of
from training.signals.popular import BY_POPULARITY
from training.signals.segmented import Segmented
from training.signals.texts import Texts
from training.work import progress

_PILOT_CASES = 300


@dataclass(frozen=True)
class Model:
    signals: dict[str, Signal]
    """With their chosen settings."""
    fits: dict[str, Fit]
    """On all the training rows."""
    weights: dict[Pair, dict[str, Weights]]
    """For the blend, and for each signal alone."""
    quality: dict[Pair, Quality]
    segmented: dict[str, Learned] = field(default_factory=dict)
    """By target."""
    reranking: dict[Pair, Weights] = field(default_factory=dict)

    @property
    def texts(self) -> Texts | None:
        return next((fit.texts for fit in self.fits.values() if fit.texts), None)


def learn(data: Dataset, signals: list[Signal], context: Context, tuning_seconds: float) -> Model:
    late = {signal.name: signal for signal in signals if isinstance(signal, Late)}
    signals = [signal for signal in signals if signal.name not in late]
    chosen = {signal.name: signal for signal in signals}
    fixed = {s.name: s.fit(data, context) for s in signals if not s.reads_interactions}
    learners = [signal for signal in signals if signal.reads_interactions]
    hidden = [
        f
        for f in folds(data, context.seed, SEGMENTED in chosen)
        if not any(s.missing(f.training) for s in learners)
    ]
    pools: dict[Pair, Pool] = {}
    if asked := [fold for fold in hidden if fold.cases]:
        tunable = [signal for signal in signals if signal.choices]
        for signal in progress(tunable, "Choosing settings"):
            chosen[signal.name] = tuned(signal, asked[0], context, tuning_seconds / len(tunable))
        pools = _pools(asked, lambda part: _fit(chosen, part, context, fixed), context.seed)
    if not late and SEGMENTED not in chosen:
        hidden = asked = []  # Each fold holds a copy of nearly every event.

    fits = _fit(chosen, data, context, fixed)
    weights, quality = {}, {}
    names = [domain.name for domain in data.domains]
    for pair in progress([(s, t) for s in names for t in names], "Fitting the blend"):
        source, target = pair
        cases = pools.get(pair)
        weights[pair] = _weights(chosen, channels_of(fits, target, source), cases)
        if cases:
            quality[pair] = Quality(
                users=int((~cases.shortened).sum()),
                blend=cases.ndcg(cases.scores(weights[pair][BLEND])),
                popular=cases.ndcg(cases.scores(BY_POPULARITY)),
            )
    model = Model(chosen, fits, weights, quality)
    if isinstance(settings := chosen.get(SEGMENTED), Segmented):
        encode = model.texts.encode if model.texts else None
        for domain in (d for d in data.domains if settings.serves(data, d)):
            own = {s: pool for (s, t), pool in pools.items() if t == domain.name}
            blend = {source: weights[source, domain.name][BLEND] for source in own}
            model.segmented[domain.name] = learn_segmented(
                settings, data, domain, hidden, own, blend, encode, context.seed
            )
    _add_late(model, late, data, context)
    if asked and (
        tried := {n: s for n, s in late.items() if s.blend and not s.missing(asked[0].training)}
    ):
        apart = {
            n: s.fit(asked[0].training, replace(context, earlier=fixed)) for n, s in tried.items()
        }
        blends = {pair: own[BLEND] for pair, own in weights.items()}
        for pair, found in weigh_late(apart, asked[0], pools, blends, context.seed).items():
            weights[pair] |= {name: own for name, own in found.own.items() if own}
            weights[pair][BLEND] = blends[pair] | found.channels
            model.reranking[pair] = found.judges
    return model


def _add_late(model: Model, late: Mapping[str, Late], data: Dataset, context: Context) -> None:
    """Fitted on all the rows, and with their default weights."""
    for name, signal in late.items():
        fit = signal.fit(data, replace(context, earlier=dict(model.fits)))
        model.signals[name], model.fits[name] = signal, fit
        for (_, target), models in model.weights.items():
            models[name] = _used(defaults_of(channels_of({name: fit}, target)))


def _used(weights: Weights) -> Weights:
    return {name: own for name, own in weights.items() if any(own)}


def _pools(
    hidden: list[Fold], fit: Callable[[Dataset], dict[str, Fit]], seed: int
) -> dict[Pair, Pool]:
    """Each fold's cases, as scored by signals that were fitted without them."""
    pools: dict[Pair, list[Pool]] = defaultdict(list)
    guides: dict[Pair, Weights] = {}
    for fold in progress(hidden, "Learning from hidden users"):
        fits = fit(fold.training)
        domains = {domain.name: domain for domain in fold.training.domains}
        for pair, cases in fold.cases.items():
            source, target = pair
            channels = channels_of(fits, target, source)
            if pair not in guides:
                pilot = pool(cases[:_PILOT_CASES], channels, domains[target], seed)
                guides[pair] = WeightFit(pilot, defaults_of(channels)).best()
            pools[pair].append(pool(cases, channels, domains[target], seed, guides[pair]))
        fits, channels = {}, {}  # Or two folds' would be held at once.
    return {pair: Pool.join(parts) for pair, parts in pools.items()}


def _fit(
    signals: Mapping[str, Signal], data: Dataset, context: Context, ready: Mapping[str, Fit]
) -> dict[str, Fit]:
    fits: dict[str, Fit] = {}
    for name, signal in signals.items():
        fits[name] = ready.get(name) or signal.fit(data, replace(context, earlier=dict(fits)))
    return fits


def _weights(
    signals: Mapping[str, Signal], channels: Channels, cases: Pool | None
) -> dict[str, Weights]:
    defaults = defaults_of(channels)

    def fitted(names: list[str], learned: bool, droppable: list[str]) -> Weights:
        seen = {name: defaults[name] for name in names if cases and name in cases.features}
        if cases and seen and learned:
            return WeightFit(cases, seen).best(droppable)
        return _used({name: defaults[name] for name in names})

    droppable = [name for name, signal in signals.items() if signal.can_be_dropped]
    blend = fitted(list(defaults), True, droppable)
    models = {BLEND: sharpened(blend, channels, cases) if cases else blend, POPULAR: BY_POPULARITY}
    for name, signal in signals.items():
        if name != POPULAR:
            own = [channel for channel in defaults if channel.startswith(f"{name}.")]
            models[name] = fitted(own, signal.reads_interactions, [])
    return models
