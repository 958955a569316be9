"""Runs a network that scores a target item beside one source item, and pools over the likes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from app.engine.arrays import Floats, Ints
from app.engine.signals.base import RATING_RANGE, Opinion

GRAPH_FILE = "model.onnx"

Inputs = dict[str, NDArray[Any]]

_ROWS_AT_ONCE = 100


@dataclass(frozen=True)
class Pooled(Opinion):
    """The network's output is (likes, rows, 1 or 2): a logit, and then perhaps a rating."""

    session: onnxruntime.InferenceSession
    sources: Sequence[tuple[float, Inputs]]
    """Each source domain's weight, and the inputs that describe the user there."""
    describe: Callable[[Ints], Inputs]
    """The inputs that describe these rows."""
    _known: dict[bytes, Floats] = field(default_factory=dict)
    """By rows: one run gives both their scores and their ratings."""

    def scores(self, rows: Ints) -> Floats:
        return self._outputs(rows)[:, 0] if len(rows) else np.zeros(0, np.float32)

    def ratings(self, rows: Ints) -> Floats:
        found = self._outputs(rows)[:, 1] if len(rows) else np.zeros(0, np.float32)
        return found.clip(*RATING_RANGE)

    def _outputs(self, rows: Ints) -> Floats:
        if (key := rows.astype(np.int64).tobytes()) not in self._known:
            self._known[key] = self._pooled(rows)
        return self._known[key]

    def _pooled(self, rows: Ints) -> Floats:
        weights = [weight for weight, _ in self.sources]
        parts = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            items = self.describe(rows[start : start + _ROWS_AT_ONCE])
            found = [self._run(user | items).mean(axis=0) for _, user in self.sources]
            parts.append(np.average(found, axis=0, weights=weights))
        return np.concatenate(parts, dtype=np.float32)

    def _run(self, inputs: Inputs) -> Floats:
        # An ablated network does not take the inputs of the part that it lacks.
        taken = {node.name: inputs[node.name] for node in self.session.get_inputs()}
        outputs: Floats = self.session.run(None, taken)[0]
        return outputs
