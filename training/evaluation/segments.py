"""Compares the modes of `segmented` as classifiers, overall and for each segment."""

from collections import Counter

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from app.engine.arrays import Floats, Mask
from app.engine.profile import Profile
from app.engine.query import Taste
from app.engine.scorer import Scorer
from app.engine.segmented.columns import Values
from training.evaluation.metrics import estimate
from training.evaluation.questions import Task
from training.evaluation.results import Classified, ModeResult, SegmentedResult, SegmentResult
from training.segmented.choice import indicators
from training.segmented.examples import NEGATIVES_PER_LIKE, Examples
from training.segmented.learn import MODES, Learned

_BINS = 10
_SEGMENTS = 30
_RESAMPLES = 200


def compare_modes(task: Task, scorer: Scorer, learned: Learned) -> SegmentedResult | None:
    """None if the held-out users have no negatives."""
    examples, people = _examples(task, scorer, learned.info.negatives == "shown")
    if examples.liked.all():
        return None
    held = [learned.segments.of(values) for values in people]
    sizes = Counter(name for own in held for name in own)
    members = {
        name: np.array([name in own for own in held])[examples.users]
        for name, _ in sizes.most_common(_SEGMENTS)
    }
    users = [str(user) for user in examples.users]
    chances, modes = {}, {}
    for mode in MODES:
        fitted = learned.in_mode(mode)
        own = indicators(fitted.groups, held)[examples.users]
        chances[mode] = expit(fitted.logits(examples.features, own).astype(np.float64))
        losses = _losses(examples.liked, chances[mode])
        modes[mode] = ModeResult(
            overall=_classified(examples.liked, chances[mode]),
            auc_interval=_auc_interval(examples, chances[mode]),
            log_loss=estimate(losses, users),
            over_one_for_all=estimate(losses - _losses(examples.liked, chances[MODES[0]]), users),
            reliability=_reliability(examples.liked, chances[mode]),
        )
    by_segment = learned.in_mode("all_indicators")
    effects = np.abs(examples.features[examples.liked]).mean(axis=0)
    coefficients = {"shared": by_segment.shared}
    coefficients |= dict(
        zip(by_segment.groups.names, by_segment.shared + by_segment.offsets, strict=True)
    )
    return SegmentedResult(
        chosen=learned.chosen,
        negatives=learned.info.negatives,
        base_rate=examples.liked.mean(),
        modes=modes,
        segments=[
            SegmentResult(
                name=name,
                users=sizes[name],
                training_users=learned.sizes.get(name, 0),
                modes={m: _classified(examples.liked[own], p[own]) for m, p in chances.items()},
            )
            for name, own in members.items()
        ],
        coefficients={
            name: dict(zip(learned.items.layout.names, (row[:-1] * effects).tolist(), strict=True))
            for name, row in coefficients.items()
        },
    )


def _examples(task: Task, scorer: Scorer, shown: bool) -> tuple[Examples, list[Values]]:
    """Each user's hidden likes against their negatives, with the features that serving computes."""
    random = np.random.default_rng(0)
    name, bundle = task.target.name, scorer.bundle
    domain = bundle.catalog[name]
    parts: list[Examples] = []
    people: list[Values] = []
    for question in {question.user: question for question in task.questions}.values():
        profile = Profile.of(question.history, bundle.manifest.half_life)
        user = scorer.user(Taste(target=name, attributes=dict(question.attributes)), profile)
        likes = [domain.row_of[item] for item in question.hidden.liked if item in domain.row_of]
        others = [domain.row_of[item] for item in question.hidden.passed if item in domain.row_of]
        if not shown:
            met = [*likes, *others, *(profile.keys - domain.start)]
            untouched = np.setdiff1d(np.arange(len(domain)), met)
            count = NEGATIVES_PER_LIKE * len(likes) if len(untouched) else 0
            others = random.choice(untouched, count).tolist()
        rows = likes + others
        features = scorer.features(name, user, scorer.history(name, user))[:, rows]
        numbers, liked = np.full(len(rows), len(people)), np.arange(len(rows)) < len(likes)
        parts.append(Examples(features.T, liked, np.ones(len(rows)), numbers, numbers))
        people.append(user.values)
    return Examples.join(parts), people


def _losses(liked: Mask, chances: Floats) -> Floats:
    return np.asarray(-np.log(np.maximum(np.where(liked, chances, 1 - chances), 1e-15)))


def _classified(liked: Mask, chances: Floats) -> Classified | None:
    if liked.all() or not liked.any():
        return None
    bins = _reliability(liked, chances)
    return Classified(
        auc=roc_auc_score(liked, chances),
        log_loss=_losses(liked, chances).mean(),
        calibration_error=sum(share * abs(said - found) for said, found, share in bins),
        accuracy=np.mean((chances >= 0.5) == liked),
    )


def _reliability(liked: Mask, chances: Floats) -> list[tuple[float, float, float]]:
    """For each tenth of the probability scale: the mean predicted, the share liked, its size."""
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    inside = (bins == number for number in np.unique(bins))
    return [(chances[own].mean(), liked[own].mean(), own.mean()) for own in inside]


def _auc_interval(examples: Examples, chances: Floats) -> tuple[float, float]:
    random, count = np.random.default_rng(0), examples.users.max() + 1
    order = chances.argsort()
    liked, users = examples.liked[order], examples.users[order]
    _, tie = np.unique(chances[order], return_inverse=True)
    areas = []
    for _ in range(_RESAMPLES):
        weights = np.bincount(random.integers(count, size=count), minlength=count)[users]
        likes, others = np.bincount(tie, weights * liked), np.bincount(tie, weights * ~liked)
        areas.append(likes @ (others.cumsum() - others / 2) / max(likes.sum() * others.sum(), 1))
    low, high = np.quantile(areas, [0.025, 0.975])
    return low, high
