"""What an evaluation found. `--json` prints these models."""

from pydantic import BaseModel

from training.evaluation.metrics import Estimate


class ModelResult(BaseModel):
    ndcg: Estimate
    hr: Estimate
    recall: Estimate
    precision: Estimate
    mrr: Estimate
    distinct_items: int
    coverage: float
    """The share of the catalog that is in some list."""
    novelty: float
    """Mean of -log2(the share of training users who like a listed item)."""
    over_popular: Estimate
    """The difference in NDCG, paired by question."""
    over_best_signal: Estimate


class Group(BaseModel):
    name: str
    users: int
    ndcg: dict[str, Estimate]


class Example(BaseModel):
    likes: list[str]
    answers: list[str]
    recommended: list[str]


class Classified(BaseModel):
    auc: float
    log_loss: float
    calibration_error: float
    """The mean gap between probability and share liked, over ten bins of probability."""
    accuracy: float


class ModeResult(BaseModel):
    overall: Classified | None
    auc_interval: tuple[float, float]
    log_loss: Estimate
    over_one_for_all: Estimate
    """The difference in log loss. Below zero is better."""
    reliability: list[tuple[float, float, float]]
    """For each bin: the mean probability, the share liked, and its share of the pairs."""


class SegmentResult(BaseModel):
    name: str
    users: int
    training_users: int
    modes: dict[str, Classified | None]


class SegmentedResult(BaseModel):
    chosen: str
    negatives: str
    base_rate: float
    modes: dict[str, ModeResult]
    segments: list[SegmentResult]
    coefficients: dict[str, dict[str, float]]
    """With all indicators: each coefficient, times the feature's mean size among likes."""


class TaskResult(BaseModel):
    source: str
    target: str
    users: int
    questions: int
    best_signal: str
    models: dict[str, ModelResult]
    by_history_length: list[Group]
    by_column: list[Group]
    rating_errors: dict[str, dict[str, float]]
    examples: list[Example]
    segmented: SegmentedResult | None = None


class Results(BaseModel):
    protocol: str
    part: str
    k: int
    negatives: int | None
    paired_share: float | None
    interaction_share: float | None
    by: str | None
    training_interactions: int
    tasks: list[TaskResult]

    @property
    def heading(self) -> str:
        ranked = f"{self.negatives} sampled negatives" if self.negatives else "full ranking"
        return f"{self.protocol} protocol, {self.part} users, {ranked}, top {self.k}"
