"""Turns the store's records into rows of events, shown items and users."""

from collections import Counter
from collections.abc import Mapping, Sequence

from app.engine.feedback import Meaning
from app.moments import FIRST_SECOND
from app.profiles.records import Event, Record
from training.data.dataset import Users
from training.exporting import cells
from training.exporting.catalogs import Catalog
from training.exporting.folder import EVENTS, SHOWN, USERS, Draft

LOWEST_RATING = 0.5


class Sheets:
    def __init__(
        self,
        draft: Draft,
        catalogs: dict[str, Catalog],
        users: Users,
        meanings: Mapping[str, Meaning] | None,
    ) -> None:
        """With no `meanings` there is no config, and any domain or type is taken."""
        self.left_out: Counter[str] = Counter()
        """How many events a build could not use, by reason."""
        self.types: set[str] = set()
        self._draft, self._catalogs, self._users, self._meanings = draft, catalogs, users, meanings

    def add(self, record: Record, events: Sequence[Event]) -> None:
        if not cells.holds_id(record.user_id or ""):
            self.left_out["a table cannot hold their user's id"] += len(events)
            return
        for event in events:
            if reason := self._fault(event):
                self.left_out[reason] += 1
            else:
                self._draft.add(EVENTS, {"user_id": record.user_id, **self._cells(event)})
        latest = {(s.target, item): s.time for s in record.lists for item in s.items}
        for (domain, item_id), time in latest.items():
            if self._admits(domain, item_id):
                row = {"user_id": record.user_id, "domain": domain, "item_id": item_id}
                self._draft.add(SHOWN, row | {"type": "shown", "timestamp": time})

    def add_user(self, user_id: str, record: Record | None = None) -> None:
        """From the store's record, or else from the team's table."""
        kinds = self._users.kinds
        if record:
            values = cells.of_given(record.log.attributes, kinds, ["user_id"])
        else:
            values = cells.of_values(self._users.values[user_id], kinds)
        if cells.holds_id(user_id):
            self._draft.add(USERS, {"user_id": user_id, **values})

    def _admits(self, domain: str, item_id: str) -> bool:
        if self._meanings is None and domain not in self._catalogs:
            self._catalogs[domain] = Catalog(domain, None, ())
        return domain in self._catalogs and self._catalogs[domain].admits(item_id)

    def _fault(self, event: Event) -> str | None:
        if event.rating is None and not self._is_known(event.type):
            return "their type is not in the config"
        return None if self._admits(event.domain, event.item_id) else "their item is in no catalog"

    def _is_known(self, type: str | None) -> bool:
        return type is None or self._meanings is None or type in self._meanings

    def _cells(self, event: Event) -> dict[str, object]:
        type = event.type if self._is_known(event.type) else None
        self.types.add(type or "like")
        return {
            "domain": event.domain,
            "item_id": event.item_id,
            "rating": event.rating and max(event.rating, LOWEST_RATING),
            "type": type,
            "timestamp": event.time if event.when >= FIRST_SECOND else None,
            "event_id": event.event_id,
            "request_id": event.request_id,
        }
