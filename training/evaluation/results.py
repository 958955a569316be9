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


class TaskResult(BaseModel):
    source: str
    target: str
    users: int
    questions: int
    best_signal: str
    models: dict[str, ModelResult]
    by_history_length: list[Group]
    rating_errors: dict[str, dict[str, float]]
    examples: list[Example]


class Results(BaseModel):
    protocol: str
    part: str
    k: int
    negatives: int | None
    paired_share: float | None
    interaction_share: float | None
    training_interactions: int
    tasks: list[TaskResult]

    @property
    def heading(self) -> str:
        ranked = f"{self.negatives} sampled negatives" if self.negatives else "full ranking"
        return f"{self.protocol} protocol, {self.part} users, {ranked}, top {self.k}"
