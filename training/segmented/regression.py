"""L2 logistic regression on features that are copied once for each of a user's groups."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.linear_model import LogisticRegression

from app.engine.arrays import Floats
from app.engine.segmented.model import Groups
from training.segmented.examples import Examples


@dataclass(frozen=True)
class Coefficients:
    """Over the features, and then the intercept."""

    groups: Groups
    shared: Floats
    offsets: Floats
    """(groups, features + 1)"""

    def logits(self, features: Floats, indicators: csr_matrix) -> Floats:
        """`features` is (pairs, features), and `indicators` (pairs, groups)."""
        weights = self.shared + indicators @ self.offsets
        return np.asarray(np.einsum("pf,pf->p", features, weights[:, :-1]) + weights[:, -1])


def spreads(examples: Examples) -> Floats:
    """Features are scaled by their size among likes too, where a rare match is not rare."""
    squares = np.square(examples.features)
    typical = (squares.mean(axis=0) + squares[examples.liked].mean(axis=0)) / 2
    return np.asarray(np.maximum(np.sqrt(typical), 1e-6), np.float32)


def fit(
    examples: Examples,
    groups: Groups,
    indicators: csr_matrix,
    strength: float,
    offset_strength: float,
) -> Coefficients:
    """The penalty is half of `strength` times the squared main effect, and likewise for offsets."""
    scale = np.append(spreads(examples), np.float32(1))
    features = examples.features / scale[:-1]
    width = len(scale)
    if groups.averaged:  # Independent models: each segment's own rows, and nothing shared.
        shared = _regress(features, examples, strength)
        offsets: Floats = np.zeros((len(groups.names), width))
        for group, column in enumerate(indicators.T.tocsr()):
            own = examples[column.indices]
            if own.liked.any() and not own.liked.all():
                offsets[group] = _regress(features[column.indices], own, strength) - shared
    else:
        # One penalty on a shrunken copy is a stronger penalty on the offsets.
        shrink = np.float32(np.sqrt(strength / offset_strength))
        copies = _copies(np.hstack([features, np.ones_like(features[:, :1])]) * shrink, indicators)
        found = _regress(
            hstack([features, copies], "csr") if groups.names else features, examples, strength
        )
        shared = np.append(found[: width - 1], found[-1])
        offsets = found[width - 1 : -1].reshape(-1, width) * shrink
    return Coefficients(
        groups, (shared / scale).astype(np.float32), (offsets / scale).astype(np.float32)
    )


def calibrated(fitted: Coefficients, examples: Examples, indicators: csr_matrix) -> Coefficients:
    """Stretched and shifted to suit these examples' weights (Platt 1999). No ranking changes."""
    logits = fitted.logits(examples.features, indicators)
    slope, shift = _regress(logits[:, None], examples, strength=1.0).astype(np.float32)
    shared = fitted.shared * slope
    shared[-1] += shift
    return Coefficients(fitted.groups, shared, fitted.offsets * slope)


def _copies(features: Floats, indicators: csr_matrix) -> csr_matrix:
    """The paper's augmented space: a pair's features, in the block of each of its groups."""
    width = features.shape[1]
    pairs = np.repeat(np.arange(len(features)), np.diff(indicators.indptr))
    columns = indicators.indices[:, None] * width + np.arange(width, dtype=np.int32)
    shape = (len(features), indicators.shape[1] * width)
    copies = csr_matrix(
        (features[pairs].ravel(), columns.ravel(), indicators.indptr * width), shape
    )
    copies.eliminate_zeros()
    return copies


def _regress(features: Floats | csr_matrix, examples: Examples, strength: float) -> Floats:
    """The coefficients, and then the intercept, which has no penalty."""
    model = LogisticRegression(C=1 / strength, tol=2e-5, max_iter=200)
    model.fit(features, examples.liked, sample_weight=examples.weights)
    return np.append(model.coef_[0], model.intercept_)
