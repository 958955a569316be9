"""Makes a list from scores. The rules here reorder items, and never change a score."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.caps import Caps, Tally
from app.engine.diversity import WINDOW, spread
from app.engine.scores import Scores

FIRST_PAGE = 10

_SPARE_ROWS = 4
_MOST_TASTES = 5

Ranking = dict[int, float]
"""Rows and their scores, in the list's order."""


@dataclass(slots=True)
class Listing:
    scores: Scores
    caps: Caps
    allowed: Mask | None
    banned: list[int]

    def ranked(self, k: int, diversity: float) -> Ranking:
        """At least a first page. Rows beyond a cap come after all the others."""
        length = max(k, FIRST_PAGE)
        ranking = self._within_caps(length + -length % WINDOW if diversity else length)
        if diversity and ranking:
            rows, values = list(ranking), np.array(list(ranking.values()))
            order = spread(values, self.scores.likeness(np.array(rows)), diversity, length)
            ranking = {rows[position]: ranking[rows[position]] for position in order}
        if len(ranking) < length:
            ranking |= self.scores.best(
                length - len(ranking), self.allowed, [*self.banned, *ranking]
            )
        return ranking

    def _within_caps(self, length: int) -> Ranking:
        ranking: Ranking = {}
        tally: Tally = {}
        open_rows, count = self.allowed, length + _SPARE_ROWS
        while True:
            best = self.scores.best(count, open_rows, [*self.banned, *ranking])
            for row, score in best.items():
                if self.caps.admit(row, tally):
                    ranking[row] = score
                    if len(ranking) == length:
                        return ranking
            if len(best) < count:
                return ranking
            open_rows = np.ones(self.scores.size, bool) if open_rows is None else open_rows.copy()
            self.caps.close_full_groups(tally, open_rows)

    def with_every_taste(self, ranking: Ranking, shares: Floats) -> Ranking:
        """Give each of a few likes a place on the first page. The same object if each has one.

        A like has a place if it is the main reason for an item. One that has none gets its best
        neighbor, and the last item of a like that has several moves to the next page.
        """
        pulls = self.scores.profile.pulls.tolist()
        liked = [position for position, pull in enumerate(pulls) if pull > 0]
        if not 1 < len(liked) <= _MOST_TASTES or len(ranking) < FIRST_PAGE:
            return ranking
        reasons: list[int] = shares[:FIRST_PAGE].argmax(axis=1).tolist()
        if not (missing := [like for like in liked if like not in reasons]):
            return ranking
        page = list(ranking.items())[:FIRST_PAGE]
        for like in missing:
            if not (spare := [n for n, reason in enumerate(reasons) if reasons.count(reason) > 1]):
                break
            others = page[: spare[-1]] + page[spare[-1] + 1 :]
            tally: Tally = {}
            for row, _ in others:
                self.caps.admit(row, tally)
            for row, score in self.scores.led_by(like, self.allowed):
                if row not in self.banned and self.caps.admit(row, tally):
                    page = [*others, (row, score)]
                    del reasons[spare[-1]]
                    reasons.append(like)
                    break
        return dict(page) | ranking
