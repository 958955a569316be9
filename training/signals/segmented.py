"""`segmented`: its settings. It reads the blend's scores, so `training.segmented` fits it last."""

from typing import Literal

from pydantic import Field

from app.engine.manifest import SEGMENTED
from training.data.dataset import Dataset, Domain
from training.signals.base import Context, Fit, Signal

Mode = Literal["one_for_all", "independent", "two_vs_all", "all_indicators", "clusters"]

_FEWEST_USERS = 40


class Segmented(Signal):
    name = SEGMENTED
    reads_interactions = False
    can_be_dropped = False

    mode: Mode | None = None
    clusters: int = Field(8, ge=2)
    cross_products: bool = False
    moves_from: str | None = None
    """A user column of earlier values of the first `segment_by` column."""
    strength: float | None = Field(None, gt=0)
    offset_strength: float | None = Field(None, gt=0)

    def missing(self, data: Dataset) -> str | None:
        if any(self.serves(data, domain) for domain in data.domains):
            return None
        return f"{_FEWEST_USERS} users with attributes under [users] and a like in one domain"

    def serves(self, data: Dataset, target: Domain) -> bool:
        liked = data.likes[:, target.span].getnnz(axis=1)
        choosy = (liked > 0) & (liked <= len(target) / 2)
        return bool((choosy & data.described).sum() >= _FEWEST_USERS)

    def fit(self, data: Dataset, context: Context) -> Fit:
        return Fit({domain.name: {} for domain in data.domains})
