"""What `cognitive` compares: each user's genres, keywords and mean rating in one domain."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Folder, Ints, unit
from app.engine.features import Vocabulary, genre_tokens
from app.engine.signals.base import rating_offset
from app.engine.signals.cognitive import Spec, harmonized
from app.engine.text import terms
from training.data.dataset import Dataset
from training.signals.matrices import averaging, leading_singular, sums
from training.signals.texts import vocabulary_of, weighed

_GENRES = 64
_TOPICS = 96
_KEYWORDS = 20_000


@dataclass(frozen=True)
class UserVectors:
    data: Dataset
    genres: int
    features: Floats
    """(keys, genres + topics)"""
    centers: Floats
    """(domains, genres + topics): what was taken from each domain's features."""
    vocabulary: Vocabulary
    topics: Floats
    """(keywords, topics): shortens a TF-IDF vector."""
    reviewed: Ints
    reviews: Floats
    """The keywords of the events in `reviewed`."""

    @classmethod
    def of(cls, data: Dataset, seed: int, aligned: bool) -> "UserVectors":
        documents = [terms(item.text) for item in data.items]
        given = enumerate(() if data.reviews is None else data.reviews)
        reviews = {event: found for event, text in given if text and (found := terms(text))}
        for event, found in reviews.items():
            documents[data.events.keys[event]] += found
        vocabulary = vocabulary_of(documents, _KEYWORDS)
        tfidf = weighed(vocabulary, documents)
        topics = leading_singular(tfidf, min(_TOPICS, *tfidf.shape), seed, rounds=5)[1]
        blocks = [_genre_shares(data), unit(tfidf @ topics)]
        features = np.hstack(blocks)
        centers = np.zeros((len(data.domains), features.shape[1]), np.float32)
        if aligned:  # What all of a domain's users have in common tells none of them apart.
            votes = sums(averaging(data.likes), 0) + 1e-6
            has = np.hstack(
                [np.broadcast_to(b.any(axis=1, keepdims=True), b.shape) for b in blocks]
            )
            for center, span in zip(centers, (domain.span for domain in data.domains), strict=True):
                center += votes[span] @ features[span] / np.maximum(votes[span] @ has[span], 1e-9)
                features[span] -= center * has[span]
        own = unit(weighed(vocabulary, list(reviews.values())) @ topics)
        reviewed = np.fromiter(reviews, np.int64)
        return cls(data, blocks[0].shape[1], features, centers, vocabulary, topics, reviewed, own)

    @property
    def usual(self) -> list[float | None]:
        events = self.data.events[~np.isnan(self.data.events.ratings)]
        by_domain = (events.ratings[domain.holds(events.keys)] for domain in self.data.domains)
        return [float(own.mean()) if len(own) else None for own in by_domain]

    def in_domain(self, spec: Spec, source: int) -> Floats:
        """(users, features + 1), as serving makes one from a request."""
        data, domain = self.data, self.data.domains[source]
        likes = averaging(data.likes[:, domain.span])
        means = likes @ self.features[domain.span]
        if (inside := domain.holds(data.events.keys[self.reviewed])).any():
            users, keys = data.users[self.reviewed[inside]], data.events.keys[self.reviewed[inside]]
            own = self.reviews[inside] - self.centers[source, self.genres :]
            shares = np.asarray(likes[users, keys - domain.start]).T
            np.add.at(
                means[:, self.genres :], users, shares * (own - self.features[keys, self.genres :])
            )
        rated = domain.holds(data.events.keys) & ~np.isnan(data.events.ratings)
        stars, count = (
            np.bincount(data.users[rated], weights, len(means))
            for weights in (data.events.ratings[rated], None)
        )
        return harmonized(
            spec, means, rating_offset(stars, count, spec.usual[source] or 0), source
        )[0]

    def save(self, folder: Folder) -> None:
        self.vocabulary.save(folder)
        folder.save_array("features", self.features.astype(np.float16))
        folder.save_array("centers", self.centers)
        folder.save_array("topics", self.topics.astype(np.float16))


def _genre_shares(data: Dataset) -> Floats:
    """(keys, genres): 1 for each of an item's genres, so that a user's mean is eq. 16."""
    tokens = [genre_tokens(item) for item in data.items]
    common = Counter(token for own in tokens for token in own).most_common(_GENRES)
    column_of = {token: column for column, (token, _) in enumerate(common)}
    held = np.zeros((len(tokens), len(common)), np.float32)
    for key, own in enumerate(tokens):
        held[key, [column_of[token] for token in own if token in column_of]] = 1
    return held
