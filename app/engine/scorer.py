"""From what is known of a user to scores for every item of a target."""

from functools import partial
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats
from app.engine.attributes import typed
from app.engine.bundle import Bundle
from app.engine.items import Value
from app.engine.live.stand_ins import WithStandIns
from app.engine.manifest import BLEND, POPULAR, SEGMENTED
from app.engine.mentions import Ignored, Mentions
from app.engine.profile import Profile
from app.engine.query import Reference, Taste
from app.engine.reranking import Reranking
from app.engine.scores import Scores
from app.engine.segmented.features import add_history, lifts
from app.engine.signals.base import Opinion
from app.errors import SegueError, unknown

_NOBODY = Profile.from_pulls({})


class User(NamedTuple):
    profile: Profile
    values: dict[str, Value]
    ignored: list[Ignored]
    opinions: dict[str, Opinion | None]
    """By judge, those that were asked so far."""


class Scorer:
    def __init__(self, bundle: Bundle, exhaustive: bool = False) -> None:
        self.bundle = bundle
        self._mentions = Mentions(bundle.catalog, bundle.known_words)
        self._exhaustive = exhaustive
        self._names = list(bundle.catalog.domains)
        self._judges = bundle.judges
        if bundle.catalog.key_of_mark:
            self._judges = {n: WithStandIns(j, bundle.catalog) for n, j in bundle.judges.items()}

    def user(self, taste: Taste, stored: Profile | None) -> User:
        """The stored user, overridden by the request."""
        profile, ignored = self._mentions.resolve(taste)
        if stored is not None:
            profile = stored.with_added(self.bundle.catalog.key_of_mark).overridden_by(profile)
        values: dict[str, Value] = {}
        if (taste.attributes or profile.attributes) and (
            kinds := self.bundle.manifest.user_columns
        ):
            given = taste.attributes or {}
            kept = {name: value for name, value in profile.attributes.items() if name not in given}
            values = typed(kept, kinds, strict=False) | typed(given, kinds)
        return User(profile, values, ignored, {})

    def lover_of(self, liked: str | Reference, target: str) -> User:
        """Someone who likes this item, and of whom nothing else is known."""
        if isinstance(liked, Reference):
            liked = liked.model_copy(update={"rating": None})
        return self.user(Taste(target=target, likes=[liked]), None)

    def uses_segmented(self, taste: Taste, user: User) -> bool:
        """Whether the scores are that model's logits."""
        info = self.bundle.manifest.domains[taste.target].segmented
        if info is None or taste.model not in (BLEND, SEGMENTED):
            return False
        if taste.model == SEGMENTED:
            return bool(user.values) or bool(user.profile.pulls.any())
        return bool(user.values) and (info.helps_with_history or not user.profile.pulls.any())

    def scores(self, taste: Taste, user: User) -> Scores:
        blend = self.bundle.blends[taste.target]
        if taste.model not in blend.models:
            raise SegueError(unknown("model", taste.model, blend.models))
        from_text = self.from_text(taste)
        if self.uses_segmented(taste, user):
            scores = self.history(taste.target, user)
            features = self.features(taste.target, user, scores)
            logits = self.bundle.segmented[taste.target].predict(features, user.values).logits
            scores.replace_with(logits if from_text is None else logits + from_text)
            return scores
        if from_text is None and not len(user.profile.keys):
            return Scores(blend, POPULAR, _NOBODY)
        judge = self.bundle.judges.get(taste.model)
        first = BLEND if judge and not judge.scores_all else taste.model
        scores = Scores(blend, first, user.profile.active(), from_text, self._exhaustive)
        if self.bundle.judges:
            self._judge(scores, taste, user)
        return scores if scores.personal else Scores(blend, POPULAR, _NOBODY)

    def _judge(self, scores: Scores, taste: Taste, user: User) -> None:
        opinion_of = partial(self._opinion, taste, user)
        if taste.model == BLEND:
            by_source = self.bundle.manifest.domains[taste.target].reranking
            sources = self.bundle.catalog.positions(scores.profile.keys).tolist()
            weights = [by_source.get(self._names[source], {}) for source in sources]
            if reranking := Reranking.blended(weights, self._judges, opinion_of):
                scores.rerank_by(reranking)
        elif taste.model in self._judges and (opinion := opinion_of(taste.model)):
            if self.bundle.judges[taste.model].scores_all:
                scores.add(opinion)
            else:
                scores.rerank_by(Reranking(0.0, [(1.0, opinion)]))

    def rater(self, taste: Taste, user: User) -> Opinion | None:
        """What predicts this user's ratings: the model that is asked for, or else any that can."""
        for name in sorted(self._judges, key=lambda name: name != taste.model):
            if self._judges[name].rates(self._names.index(taste.target)):
                return self._opinion(taste, user, name)
        return None

    def _opinion(self, taste: Taste, user: User, name: str) -> Opinion | None:
        if name not in user.opinions:
            target = self._names.index(taste.target)
            user.opinions[name] = self._judges[name].opinion(user.profile, target)
        return user.opinions[name]

    def history(self, target: str, user: User) -> Scores:
        """The blend of the signals that read a history."""
        return Scores(self.bundle.blends[target], BLEND, user.profile.active())

    def features(self, target: str, user: User, history: Scores) -> Floats:
        """What `segmented` reads of this user and each item: (features, rows)."""
        features = self.bundle.segmented[target].features(user.values)
        if length := len(history.profile.keys):
            scores, domain = history.of_all(), self.bundle.catalog[target]
            # Against the bundle's rows alone, so that no score moves when an item is added. And as
            # in training, without the user's own, which a model that has met them rates highly.
            owned = [r for r in domain.rows_of(user.profile.keys.tolist()) if r < domain.built]
            among = np.delete(scores[: domain.built], owned[: domain.built - 1])
            add_history(features, lifts(scores, among), length)
        return features

    def from_text(self, taste: Taste) -> Floats | None:
        if not taste.text or not taste.text.strip() or taste.model == POPULAR:
            return None
        if (search := self.bundle.texts.get(taste.model, self.bundle.text)) is None:
            raise SegueError("text: this bundle was built from items that have no text.")
        return search.scores(taste.text, self.bundle.catalog[taste.target])
