"""A domain's table of items: the team's file, with the live changes that it has not absorbed."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from app.engine.items import STANDARD_KINDS, Kind
from app.profiles.item_log import ItemChange
from training.data.items import ItemTable
from training.exporting import cells


class Catalog:
    def __init__(self, domain: str, table: ItemTable | None, changes: Sequence[ItemChange]) -> None:
        self.file = f"items.{quote(domain, safe='')}.jsonl"
        self.kinds: dict[str, Kind] = table.kinds if table else {}
        self._base = {item.id: item for item in table.items} if table else None
        self._changes = {c.item_id: c.item for c in changes if cells.holds_id(c.item_id)}
        self._mentioned: set[str] = set()

    @property
    def has_added_items(self) -> bool:
        return any(map(self.admits, self._changes.keys() - (self._base or {})))

    def admits(self, item_id: str) -> bool:
        """Whether the table will have the item. With no file, it has any that is asked about."""
        if item_id in self._changes:
            return self._changes[item_id] is not None
        if self._base is None and cells.holds_id(item_id):
            self._mentioned.add(item_id)
        return item_id in (self._base or self._mentioned)

    def rows(self) -> Iterator[dict[str, object]]:
        """There are none if the domain's items are just the ids in its interactions."""
        if self._base is None and not self._changes:
            return
        known = dict.fromkeys([*(self._base or sorted(self._mentioned)), *self._changes])
        for item_id in filter(self.admits, known):
            if (given := self._changes.get(item_id)) is not None:
                own = {"id": item_id} | {name: given.get(name) for name in ("title", "description")}
                attributes = given.get("attributes") or {}
                kinds = {n: k for n, k in STANDARD_KINDS.items() if n in attributes} | self.kinds
                yield own | cells.of_given(attributes, kinds, own)
            elif self._base:
                item = self._base[item_id]
                own = {"id": item_id, "title": item.title, "description": item.description}
                yield own | cells.of_values(item.attributes, self.kinds)
            else:
                yield {"id": item_id}
