"""Trains TECDR: jointly (eq. 11), and then only its transfer matrices, by first-order MAML."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from app.engine.arrays import Folder, Ints
from app.engine.signals.pairs import GRAPH_FILE
from training.neural.examples import Batch
from training.neural.export import export
from training.neural.loop import Stage, Task, ranking_quality
from training.neural.networks.tecdr import Extractor, Towers
from training.neural.settings import TecdrSettings

_JUDGED, _JUDGED_AMONG = 2_000, 49
_USERS_IN_A_META_STEP = 8
# The id tells most, so it is this many times as wide as another field.
_ID_WIDTH = 2


class TecdrTask(Task):
    settings: TecdrSettings

    def __init__(self, inputs: Folder) -> None:
        super().__init__(inputs)
        settings = self.settings = TecdrSettings(**self.given["settings"])
        fields = [torch.from_numpy(inputs.array(name)) for name in self.given["fields"]]
        sizes = [_ID_WIDTH * settings.field_size] + [settings.field_size] * (len(fields) - 1)
        self.extractor = Extractor(fields, sizes)
        self.towers = Towers(self.examples.domains, sum(sizes), settings.layers, settings.dkt)
        self.dropout = nn.Dropout(settings.dropout)
        self.network = nn.ModuleList([self.extractor, self.towers, self.dropout])
        ratings, liked = self.examples.ratings, self.examples.pulls > 0
        self._values = np.where(np.isnan(ratings), liked, (ratings - 1).clip(0) / 4)  # Eq. 12.
        self._judged = self.examples.to_judge_by(_JUDGED, settings.history, _JUDGED_AMONG)

    def stages(self) -> list[Stage]:
        settings, examples = self.settings, self.examples
        shape = settings.history, settings.negatives
        transfer = list(self.towers.transfer)

        def joint(random: np.random.Generator) -> list[Batch]:
            return examples.epoch(random, settings.examples, settings.batch_size, *shape)

        def by_user(random: np.random.Generator) -> list[list[tuple[Batch, Batch]]]:
            users = examples.by_paired_user(random, settings.meta_users, *shape)
            starts = range(0, len(users), _USERS_IN_A_META_STEP)
            return [users[start : start + _USERS_IN_A_META_STEP] for start in starts]

        def loss(batch: Batch) -> Tensor:
            return self._errors(batch, transfer) + self.towers.penalty(settings.l1, settings.l2)

        stages = [
            Stage("epoch", settings.epochs, self.adam(self.network.parameters()), joint, loss)
        ]
        if transfer:
            outer = self.adam(transfer, settings.meta_learning_rate)
            stages.append(
                Stage("meta epoch", settings.meta_epochs, outer, by_user, self._meta_loss)
            )
        return stages

    def _errors(self, batch: Batch, transfer: Sequence[Tensor]) -> Tensor:
        """The squared errors of both towers. Random items count as 0."""
        keys = self.examples.keys[batch.history]
        span = self.examples.starts[batch.source : batch.source + 2]
        stranger = torch.randint(*span.tolist(), (len(keys), 1)).numpy()
        history, stranger, targets = self._embedded(keys, stranger, batch.targets)
        pulls, domains = (
            self.tensor(batch.pulls),
            self.tensor(np.array([batch.source, batch.target])),
        )
        like = history[:, :1]
        _, logits = self.towers.both(history, pulls, like, targets, domains, transfer)
        # The source tower must find the like from the rest, so its user does not hold it.
        sources = torch.cat([like, stranger], dim=1)
        theirs, _ = self.towers.both(
            history[:, 1:], pulls[:, 1:], sources, targets[:, :1], domains, transfer
        )
        return self._squared(logits, batch.events) + self._squared(theirs, batch.history[:, 0])

    def _squared(self, logits: Tensor, events: Ints) -> Tensor:
        wanted = np.pad(self._values[events, None], [(0, 0), (0, logits.shape[1] - 1)])
        return (torch.sigmoid(logits[..., 0].float()) - self.tensor(wanted)).square().mean()

    def _meta_loss(self, users: Sequence[tuple[Batch, Batch]]) -> Tensor:
        """Each user's second half, after one step on their first that is not differentiated."""
        settings, transfer = self.settings, list(self.towers.transfer)
        total = self.towers.penalty(settings.l1, settings.l2)
        for support, query in users:
            slopes = torch.autograd.grad(self._errors(support, transfer), transfer)
            rate = settings.inner_learning_rate
            adapted = [own - rate * slope for own, slope in zip(transfer, slopes, strict=True)]
            total = total + self._errors(query, adapted) / len(users)
        return total

    def _embedded(self, *keys: Ints) -> Sequence[Tensor]:
        vectors = self.dropout(self.extractor(self.tensor(np.hstack(keys))))
        parts: Sequence[Tensor] = vectors.split([own.shape[1] for own in keys], dim=1)
        return parts

    def quality(self) -> float:
        def scores(batch: Batch) -> Tensor:
            history, targets = self._embedded(self.examples.keys[batch.history], batch.targets)
            domains = self.tensor(np.array([batch.source, batch.target]))
            return self.towers(history, self.tensor(batch.pulls), history[:, :1], targets, domains)[
                ..., 0
            ]

        return ranking_quality(self._judged, scores)

    def export(self, folder: Folder) -> None:
        items = self.extractor(torch.arange(int(self.examples.starts[-1])))
        folder.save_array("items", items.numpy())
        folder.save_array("trained", self.examples.taught)

        def sample(history: int, likes: int, rows: int, source: int) -> dict[str, Tensor]:
            def some(*shape: int) -> Tensor:
                return items[torch.randint(len(items), shape)]

            return {
                "history": some(1, history),
                "pulls": torch.randn(1, history).sign(),
                "sources": some(likes, 1),
                "targets": some(1, rows),
                "domains": torch.tensor([source, 0]),
            }

        last = self.examples.domains - 1
        samples = [sample(5, 3, 7, 0), sample(1, 1, 1, last), sample(20, 4, 100, last)]
        export(self.towers, samples, folder.new_file(GRAPH_FILE))
