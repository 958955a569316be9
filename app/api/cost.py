"""Tells the requests that may run on the event loop from those that would stall it."""

from app.engine.manifest import BLEND, POPULAR, Manifest
from app.engine.profile import Profile
from app.engine.query import Filter, Query, ScoreQuery, Taste

_RESULTS = 50
_HISTORY = 64
_TITLES = 5
_IDS = 200
_FILTER_VALUES = 20


def is_cheap(query: Query | ScoreQuery, stored: Profile | None, manifest: Manifest) -> bool:
    few = _is_short_list(query) if isinstance(query, Query) else _are_few_ids(query)
    return few and _is_plain_taste(query, stored) and not _is_segmented(query, stored, manifest)


def _is_plain_taste(query: Taste, stored: Profile | None) -> bool:
    mentions = query.likes + query.dislikes
    return (
        not query.text
        and query.model in (BLEND, POPULAR)  # The others score every item.
        and len(mentions) + (0 if stored is None else len(stored.keys)) <= _HISTORY
        and sum(isinstance(m, str) or m.title is not None for m in mentions) <= _TITLES
    )


def _is_segmented(query: Taste, stored: Profile | None, manifest: Manifest) -> bool:
    """That model scores the whole catalog, and may run the encoder on the user's text."""
    target = manifest.domains.get(query.target)
    described = query.attributes or (stored is not None and stored.attributes)
    # `/score` runs it for anyone, to give probabilities.
    return bool(target and target.segmented and (described or isinstance(query, ScoreQuery)))


def _is_short_list(query: Query) -> bool:
    return (
        query.k <= _RESULTS
        and len(query.exclude or ()) + len(query.candidates or ()) <= _IDS
        and (not query.filter or _values_in(query.filter) <= _FILTER_VALUES)
    )


def _are_few_ids(query: ScoreQuery) -> bool:
    return len(query.items) <= _IDS and all(isinstance(item, str) for item in query.items)


def _values_in(conditions: Filter) -> int:
    return sum(len(values or ()) for c in conditions.values() for values in (c.any, c.all, c.none))
