"""Answers `POST /score`: the given items' scores, probabilities and reasons, in the order sent."""

import math
from collections.abc import Sequence

import numpy as np
import orjson

from app.engine import answers
from app.engine.bundle import Bundle
from app.engine.explanations import because, drivers
from app.engine.live.changes import item_of
from app.engine.live.view import with_upserts
from app.engine.mentions import Ignored
from app.engine.profile import Profile
from app.engine.query import LONGEST_ID, NewItem, ScoreQuery
from app.engine.recommender import Recommender
from app.engine.scorer import Scorer
from app.errors import SegueError

_UNKNOWN = {**dict.fromkeys(["score", "probability", "predicted_rating", "reasons"]), "because": ()}


def score_json(
    recommender: Recommender,
    query: ScoreQuery,
    stored: Profile | None,
    degraded: Sequence[str] = (),
    request_id: str | None = None,
) -> bytes:
    scorer = recommender.scorer
    user = scorer.user(query, stored)
    if not all(isinstance(given, str) for given in query.items):
        scorer = Scorer(_with_whole_items(scorer.bundle, query))
    bundle = scorer.bundle
    domain = bundle.catalog[query.target]
    ids = [given if isinstance(given, str) else _id_at(n) for n, given in enumerate(query.items)]
    known = {item_id: row for item_id in ids if (row := domain.find(item_id)) is not None}
    user.ignored.extend(Ignored(item_id, "not_found") for item_id in ids if item_id not in known)
    rows = np.fromiter(known.values(), np.int64)

    segmented = scorer.uses_segmented(query, user)
    scores = scorer.history(query.target, user) if segmented else scorer.scores(query, user)
    values = scores.final(rows)
    probabilities: Sequence[float | None] = [None] * len(rows)
    reasons: Sequence[object] = probabilities
    ratings = probabilities
    segments: list[str] = []
    if model := bundle.segmented.get(query.target):
        history = scores if segmented else scorer.history(query.target, user)
        features = scorer.features(query.target, user, history).take(rows, axis=1)
        prediction = model.predict(features, user.values)
        probabilities = prediction.probabilities.astype(np.float64).round(6).tolist()
        reasons = drivers(features, prediction, model.spec.layout.names)
        segments = [
            s for s in model.spec.segments.of(user.values) if s in model.spec.groups.group_of
        ]
        if segmented:
            from_text = scorer.from_text(query)
            values = prediction.logits + (0 if from_text is None else from_text[rows])
    if rater := scorer.rater(query, user):
        ratings = [None if math.isnan(r) else round(r, 3) for r in rater.ratings(rows).tolist()]

    likes = because(scores.shares(rows), scores.profile)
    named = {key: orjson.Fragment(bundle.catalog.mention(key)) for key in set().union(*likes)}
    results = {
        item_id: {
            "score": orjson.Fragment(answers.SCORE % value),
            "probability": probability,
            "predicted_rating": rating,
            "reasons": why,
            "because": [named[key] for key in keys],
        }
        for item_id, value, probability, rating, why, keys in zip(
            known, values.tolist(), probabilities, ratings, reasons, likes, strict=True
        )
    }
    items = [
        {"id": given if isinstance(given, str) else given.id, **results.get(item_id, _UNKNOWN)}
        for given, item_id in zip(query.items, ids, strict=True)
    ]
    strategy = "personalized" if segmented or scores.personal else "popular"
    rest = answers.envelope(strategy, user.ignored, bundle, degraded, request_id)
    return orjson.dumps({"items": items, "segments": segments, **rest})


def _with_whole_items(bundle: Bundle, query: ScoreQuery) -> Bundle:
    """A view for this request alone, so that an item scores as it would after a `PUT`."""
    domain, items = bundle.catalog[query.target], []
    for place, given in enumerate(query.items):
        if isinstance(given, NewItem):
            texts = {"title": given.title, "description": given.description}
            record = {**texts, "attributes": given.all_attributes}
            try:
                items.append(item_of(_id_at(place), record, domain, strict=True))
            except SegueError as error:
                raise SegueError(f"items.{place}: {error}") from None
    return with_upserts(bundle, domain.name, items)[0]


def _id_at(place: int) -> str:
    """Too long to be any other item's."""
    return str(place).rjust(LONGEST_ID + 1)
