"""From a query to a list: resolve the profile, score, filter, apply the list rules, explain."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.engine import diversity
from app.engine.arrays import Floats, Mask
from app.engine.bundle import Bundle
from app.engine.catalog import Domain
from app.engine.diversity import DEFAULT_MAX_PER, FIRST_PAGE, WINDOW, Caps
from app.engine.explanations import because
from app.engine.filters import matching
from app.engine.manifest import POPULAR
from app.engine.mentions import Ignored, Mentions
from app.engine.profile import Profile
from app.engine.query import Query
from app.engine.scores import Scores
from app.errors import SegueError, unknown

_NOBODY = Profile.from_pulls({})
_SPARE_ROWS = 4


@dataclass(frozen=True, slots=True)
class Recommendation:
    domain: Domain
    rows: list[int]
    scores: list[float]
    because: list[list[int]]
    strategy: Literal["personalized", "popular"]
    ignored: list[Ignored]


class Recommender:
    def __init__(self, bundle: Bundle, exhaustive: bool = False) -> None:
        """With `exhaustive`, every item is scored: the answer that the index is measured against."""
        self.bundle = bundle
        self._mentions = Mentions(bundle.catalog, bundle.known_words)
        self._exhaustive = exhaustive

    def recommend(
        self, query: Query, stored: Profile | None = None, now: float | None = None
    ) -> Recommendation:
        domain = self.bundle.catalog[query.target]
        pulls, ignored = self._mentions.resolve(query)
        profile = Profile.from_pulls(pulls) if stored is None else stored.overridden_by(pulls)
        allowed = _allowed(query, domain, time.time() if now is None else now, ignored)
        banned = _banned(query, domain, profile)
        scores = self._scores(query, profile.active())
        if query.max_per is None and query.candidates is not None:
            caps = Caps()
        else:
            caps = Caps.of(domain, DEFAULT_MAX_PER if query.max_per is None else query.max_per)

        rows, values = self._ranked(query, scores, caps, allowed, banned)
        shares = scores.shares(np.array(rows, np.intp))
        if query.candidates is None and not query.text:
            fairer = diversity.every_taste(rows, shares, scores, caps, allowed, banned)
            if fairer is not None:
                rows = fairer
                values, shares = scores.of(np.array(rows)), scores.shares(np.array(rows))
        return Recommendation(
            domain,
            rows[: query.k],
            values[: query.k].tolist(),
            because(shares[: query.k], scores.profile),
            "personalized" if scores.personal else "popular",
            ignored,
        )

    def _scores(self, query: Query, profile: Profile) -> Scores:
        blend = self.bundle.blends[query.target]
        if query.model not in blend.models:
            raise SegueError(unknown("model", query.model, blend.models))
        from_text = None
        if query.text and query.text.strip() and query.model != POPULAR:
            if self.bundle.text is None:
                raise SegueError("text: this bundle was built from items that have no text.")
            from_text = self.bundle.text.scores(query.text, query.target)
        scores = Scores(blend, query.model, profile, from_text)
        return scores if scores.personal else Scores(blend, POPULAR, _NOBODY)

    def _ranked(
        self, query: Query, scores: Scores, caps: Caps, allowed: Mask | None, banned: list[int]
    ) -> tuple[list[int], Floats]:
        """At least a first page of rows in their final order, and their scores."""
        length = max(query.k, FIRST_PAGE)
        wanted = length + -length % WINDOW if query.diversity else length
        count = wanted + _SPARE_ROWS
        while True:
            rows, values = scores.best(count, allowed, banned, self._exhaustive)
            kept, excess = caps.split(rows.tolist(), wanted)
            if len(kept) == wanted or len(rows) < count:
                break
            count *= 3
        if query.diversity and kept:
            vectors = scores.likeness(rows[kept])
            kept = [
                kept[n] for n in diversity.spread(values[kept], vectors, query.diversity, length)
            ]
        order = (kept + excess)[:length]
        return rows.take(order).tolist(), values.take(order)


def _allowed(query: Query, domain: Domain, now: float, ignored: list[Ignored]) -> Mask | None:
    """The rows that are available and pass the filter and `candidates`; None when all do."""
    allowed = domain.available(now)
    if query.filter:
        passing = matching(domain, query.filter)
        allowed = passing if allowed is None else passing & allowed
    if query.candidates is not None:
        listed = np.zeros(len(domain), bool)
        listed[[domain.row_of[item] for item in query.candidates if item in domain.row_of]] = True
        missing = dict.fromkeys(item for item in query.candidates if item not in domain.row_of)
        ignored.extend(Ignored(item, "not_found") for item in missing)
        allowed = listed if allowed is None else listed & allowed
    return allowed


def _banned(query: Query, domain: Domain, profile: Profile) -> list[int]:
    """The rows that the user has, in any edition, and those in `exclude`."""
    start, end = domain.start, domain.start + len(domain)
    owned = [key - start for key in profile.keys.tolist() if start <= key < end]
    excluded = [domain.row_of[item] for item in query.exclude or () if item in domain.row_of]
    return list({*domain.editions(owned), *excluded}) if owned else excluded
