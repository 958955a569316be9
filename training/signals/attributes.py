"""`attributes`: items that share rare labels with a like, such as a city or a skill."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import MultiLabelBinarizer

from app.engine.items import STANDARD_KINDS
from app.engine.text import label
from training.data.dataset import Dataset
from training.signals.base import Context, Fit, Neighbors, Signal
from training.signals.matrices import top_products

_TOO_COMMON = 0.3


class Attributes(Signal):
    """Reads the columns of labels that `content` does not. Domains meet in columns of one name."""

    name = "attributes"
    reads_interactions = False

    neighbors: int = Field(128, ge=1)

    def missing(self, data: Dataset) -> str | None:
        return None if _labels(data).nnz else "item columns of labels, other than the standard ones"

    def fit(self, data: Dataset, context: Context) -> Fit:
        labels = TfidfTransformer().fit_transform(_labels(data)).astype(np.float32)
        return Fit(
            {
                target.name: {
                    "labels": Neighbors(
                        top_products(labels, labels[target.span].T, self.neighbors), default=1.0
                    )
                }
                for target in data.domains
            }
        )


def _labels(data: Dataset) -> csr_matrix:
    """(keys, labels), without those that one item alone, or very many, have."""
    held = []
    for domain in data.domains:
        names = [
            name
            for name in domain.features
            if name not in STANDARD_KINDS and domain.kinds[name] in ("list", "category")
        ]
        held += [
            [f"{n}={label(v)}" for n in names for v in item.labels(n)] for item in domain.items
        ]
    matrix = MultiLabelBinarizer(sparse_output=True).fit_transform(held)
    counts = matrix.getnnz(axis=0)
    return csr_matrix(
        matrix[:, (counts > 1) & (counts <= _TOO_COMMON * max(map(len, data.domains)))]
    )
