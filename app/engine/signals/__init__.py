"""The signals that are no sum over likes, and so have serving code of their own."""

from collections.abc import Sequence
from typing import Protocol

from app.engine.arrays import Folder
from app.engine.signals.base import Judge
from app.engine.signals.cognitive import Cognitive
from app.engine.signals.dsam import Dsam
from app.engine.signals.tecdr import Tecdr


class JudgeType(Protocol):
    @property
    def scores_all(self) -> bool: ...

    def __call__(self, folder: Folder, starts: Sequence[int]) -> Judge:
        """`starts` has the first key of each domain, and then the number of keys."""


JUDGES: dict[str, JudgeType] = {"dsam": Dsam, "cognitive": Cognitive, "tecdr": Tecdr}
"""In the order in which they are asked for a `predicted_rating`."""
RERANKERS = [name for name, judge in JUDGES.items() if not judge.scores_all]
