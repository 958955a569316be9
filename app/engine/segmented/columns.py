"""How a table's columns are read as labels and numbers, and a user's as segments."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import combinations, product

from pydantic import BaseModel

from app.engine.items import Value
from app.engine.text import label

Values = Mapping[str, Value]

_MOST_DEVIATIONS = 5.0


class Column(BaseModel):
    name: str
    edges: list[float] | None = None
    """For numbers: where each bin but the first begins."""
    center: float = 0.0
    scale: float = 1.0

    def labels(self, values: Values) -> list[str]:
        value = values.get(self.name, [])
        if not isinstance(value, float):
            return list(dict.fromkeys(map(label, [value] if isinstance(value, str) else value)))
        edges = self.edges or []
        at = bisect_right(edges, value)
        low = [f"from {edges[at - 1]:g}"] if at else []
        high = [f"under {edges[at]:g}"] if at < len(edges) else []
        return [", ".join(low + high) or "any"]

    def text(self, values: Values) -> str:
        value = values.get(self.name, "")
        return ", ".join(value) if isinstance(value, list) else str(value)

    def number(self, values: Values) -> float:
        """Standardized on a scale that tames long tails. NaN if it is missing."""
        value = values.get(self.name)
        if not isinstance(value, float):
            return math.nan
        deviations = (math.asinh(value) - self.center) / self.scale
        return min(max(deviations, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)


class Segments(BaseModel):
    columns: list[Column]
    cross_products: bool = False

    def of(self, values: Values) -> list[str]:
        """Any number of names, such as `job_function: nursing`."""
        named = [[f"{c.name}: {name}" for name in c.labels(values)] for c in self.columns]
        found = [name for names in named for name in names]
        if self.cross_products:
            pairs = (product(*two) for two in combinations(named, 2))
            found += [" & ".join(pair) for crossed in pairs for pair in crossed]
        return found
