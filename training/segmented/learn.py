"""Chooses the mode and the strengths on held-out users, and fits one target's model."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

import numpy as np

from app.engine.arrays import Floats, Folder
from app.engine.manifest import SegmentedInfo, Weights
from app.engine.segmented import model
from app.engine.segmented.columns import Segments, Values
from app.engine.segmented.features import Crowd, Items
from app.engine.segmented.model import GRAPH_FILE, Meanings, Spec
from app.errors import SegueError, unknown
from training.blend.folds import Fold
from training.blend.pools import Pool
from training.data.dataset import Dataset, Domain
from training.segmented.choice import Choice, Trial
from training.segmented.crowd import learn_crowd
from training.segmented.examples import Sampler, has_shown_rows
from training.segmented.export import export
from training.segmented.layout import column_of, derive_layout
from training.segmented.modes import groups_for
from training.segmented.regression import Coefficients
from training.signals.matrices import principal_axes
from training.signals.segmented import Mode, Segmented

MODES: tuple[Mode, ...] = get_args(Mode)

_STRENGTHS = (1.0, 30.0, 300.0)
_OFFSET_STRENGTHS = (3.0, 30.0, 300.0, 3_000.0)
_VALIDATION_SHARE = 0.25
_SEGMENT_BINS = 4
_DIMENSIONS = 96

Encode = Callable[[Sequence[str]], Floats]
"""Text vectors, with zeros for an empty text."""


@dataclass(frozen=True)
class Learned:
    info: SegmentedInfo
    segments: Segments
    items: Items
    crowd: Crowd
    shorten: Meanings
    sizes: Counter[str]
    """Training users, by segment."""
    losses: dict[Mode, float]
    """Log loss on the validation users."""
    in_mode: Callable[[Mode], Coefficients]
    """Fitted to all the examples."""
    chosen: Mode

    @property
    def remark(self) -> str:
        info = self.info
        losses = ", ".join(f"{mode} {loss:.4f}" for mode, loss in self.losses.items())
        used = "with or without" if info.helps_with_history else "only without"
        return (
            f"{info.mode} (held-out log loss: {losses}); {info.negatives} negatives, "
            f"base rate {info.base_rate:.1%}; the blend uses it {used} a history"
        )

    def save(self, folder: Folder) -> None:
        coefficients = self.in_mode(self.chosen)
        spec = Spec(layout=self.items.layout, segments=self.segments, groups=coefficients.groups)
        model.Segmented.save(folder, spec, self.items, self.crowd, self.shorten)
        export(coefficients, folder.new_file(GRAPH_FILE))


def learn_segmented(
    settings: Segmented,
    data: Dataset,
    target: Domain,
    folds: Sequence[Fold],
    pools: Mapping[str, Pool],
    blend: Mapping[str, Weights],
    encode: Encode | None,
    seed: int,
) -> Learned:
    """`pools` and `blend` are by source domain."""
    values = [data.people.values.get(user, {}) for user in data.user_ids]
    # Users whom an evaluation holds out must not shape even the bins.
    people = replace(data.people, values=dict(zip(data.user_ids, values, strict=True)))
    data = replace(data, people=people)
    layout, vocabulary = derive_layout(data.people, target, encode is not None)
    hidden = np.concatenate([fold.users for fold in folds])
    hidden = hidden[data.contacts[hidden][:, target.span].getnnz(axis=1) > 0]
    texts = [item.text for item in target.items] + [layout.user_text(values[u]) for u in hidden]
    vectors = (
        encode(texts) if encode and layout.described else np.zeros((len(texts), 1), np.float32)
    )
    center = vectors[: len(target)].mean(axis=0)
    shorten = Meanings(center, principal_axes(vectors[: len(target)] - center, _DIMENSIONS))
    meanings = shorten(vectors)
    items = Items.of(layout, vocabulary, target.items, meanings[: len(target)])

    random = np.random.default_rng(seed)
    by_user = dict(zip(hidden.tolist(), meanings[len(target) :], strict=True))
    examples = Sampler(data, target, items, by_user, random).examples(folds, pools, blend)
    examples = examples[examples.weights > 0]
    segments = _segments(settings, data)
    held = [segments.of(row) for row in values]
    known = (
        [held[user] for user in hidden],
        [segments.of(_before(settings, data, values[user])) for user in hidden],
    )
    groups = {mode: groups_for(mode, *known, settings.clusters, seed) for mode in MODES}
    sampled = not has_shown_rows(data, target)
    choice = Choice(examples, held, groups, random.random(len(values)) < _VALIDATION_SHARE, sampled)

    strength = (
        settings.strength
        or choice.best(
            [Trial("one_for_all", s, s) for s in _STRENGTHS], "Choosing the strength"
        ).strength
    )
    offsets = [settings.offset_strength] if settings.offset_strength else _OFFSET_STRENGTHS
    offset_strength = choice.best(
        [Trial("all_indicators", strength, s) for s in offsets], "Choosing the offsets' strength"
    ).offset_strength
    trials = {mode: Trial(mode, strength, offset_strength) for mode in MODES}
    chosen = settings.mode or choice.best([*trials.values()], "Choosing the mode").mode
    info = SegmentedInfo(
        mode=chosen,
        negatives="sampled" if sampled else "shown",
        base_rate=np.average(examples.liked, weights=examples.weights),
        helps_with_history=choice.helps_with_history(trials[chosen]),
    )
    return Learned(
        info,
        segments,
        items,
        learn_crowd(data, target, items, seed),
        shorten,
        Counter(name for user in np.flatnonzero(data.fans(target)) for name in held[user]),
        {
            mode: choice.loss(trial)
            for mode, trial in trials.items()
            if settings.mode in (None, mode)
        },
        cache(lambda mode: choice.fit(examples, trials[mode])),
        chosen,
    )


def _segments(settings: Segmented, data: Dataset) -> Segments:
    users, rows = data.people, list(data.people.values.values())
    if settings.moves_from and settings.moves_from not in users.kinds:
        raise SegueError(f"moves_from: {unknown('column', settings.moves_from, users.kinds)}")
    columns = [column_of(n, users.kinds[n], rows, _SEGMENT_BINS) for n in users.segment_by]
    return Segments(columns=columns, cross_products=settings.cross_products)


def _before(settings: Segmented, data: Dataset, values: Values) -> Values:
    """A user's earlier values of the first column that segments."""
    earlier = values.get(settings.moves_from or "")
    return {} if earlier is None else dict.fromkeys(data.people.segment_by[:1], earlier)
