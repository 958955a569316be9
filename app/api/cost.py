"""Tells the requests that may run on the event loop from those that would stall it."""

from app.engine.manifest import BLEND, POPULAR
from app.engine.profile import Profile
from app.engine.query import Filter, Query

_RESULTS = 50
_HISTORY = 64
_TITLES = 5
_IDS = 200
_FILTER_VALUES = 20


def is_cheap(query: Query, stored: Profile | None) -> bool:
    mentions = query.likes + query.dislikes
    return (
        not query.text
        and query.model in (BLEND, POPULAR)  # The others score every item.
        and query.k <= _RESULTS
        and len(mentions) + (0 if stored is None else len(stored.keys)) <= _HISTORY
        and sum(isinstance(m, str) or m.title is not None for m in mentions) <= _TITLES
        and len(query.exclude or ()) + len(query.candidates or ()) <= _IDS
        and (not query.filter or _values_in(query.filter) <= _FILTER_VALUES)
    )


def _values_in(conditions: Filter) -> int:
    return sum(len(values or ()) for c in conditions.values() for values in (c.any, c.all, c.none))
