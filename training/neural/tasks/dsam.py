"""Trains DSAM on ratings by squared error, and on likes against random items."""

import numpy as np
import torch
from torch import Tensor

from app.engine.arrays import Floats, Folder, Ints
from app.engine.signals.pairs import GRAPH_FILE
from training.neural.documents import Documents
from training.neural.examples import Batch
from training.neural.export import export
from training.neural.loop import Stage, Task, ranking_quality
from training.neural.networks.dsam import Dsam
from training.neural.settings import DsamSettings
from training.neural.standing import Standing

_JUDGED, _JUDGED_AMONG = 1_500, 19
# A squared error in stars beside NDCG, of which chance moves it several times as much.
_RATINGS_COUNT_FOR = 0.1


class DsamTask(Task):
    settings: DsamSettings

    def __init__(self, inputs: Folder) -> None:
        super().__init__(inputs)
        settings = self.settings = DsamSettings(**self.given["settings"])
        self.documents = Documents(inputs, self.examples, settings.history, self.seed)
        self.standing = Standing(self.examples)
        self._contents = inputs.array("contents")
        usual = torch.from_numpy(np.nan_to_num(self.standing.usual))
        self.network = Dsam(torch.from_numpy(inputs.array("vectors").copy()), usual, settings)
        self._judged = self.examples.to_judge_by(_JUDGED, settings.history, _JUDGED_AMONG)

    def stages(self) -> list[Stage]:
        settings = self.settings
        shape = settings.examples, settings.batch_size, settings.history, settings.negatives

        def draw(random: np.random.Generator) -> list[tuple[Batch, int]]:
            batches = self.examples.epoch(random, *shape)
            return list(
                zip(batches, random.integers(2**63, size=len(batches)).tolist(), strict=True)
            )

        return [
            Stage("epoch", settings.epochs, self.adam(self.network.parameters()), draw, self._loss)
        ]

    def _outputs(self, batch: Batch, seed: int = 0) -> Tensor:
        random, like = np.random.default_rng(seed), self.examples.keys[batch.history[:, 0]]
        inputs: dict[str, Ints | Floats] = {
            "user_document": self.documents.of_users(batch, random),
            "source_document": self.documents.served[like],
            "source_content": self._contents[like],
            "user_offset": self.standing.of_users(batch),
            "domain": np.array([batch.target]),
            "target_documents": self.documents.of_targets(batch, random),
            "target_contents": self._contents[batch.targets],
            "standing": self.standing.of_targets(batch),
        }
        return self.network(**{name: self.tensor(array) for name, array in inputs.items()})

    def _loss(self, drawn: tuple[Batch, int]) -> Tensor:
        batch, outputs = drawn[0], self._outputs(*drawn)
        surprise = -outputs[..., 0].log_softmax(dim=1)[:, 0] * self.tensor(batch.liked * 1.0)
        return surprise.mean() + self._rating_errors(batch, outputs).sum() / len(outputs)

    def _rating_errors(self, batch: Batch, outputs: Tensor) -> Tensor:
        ratings = self.tensor(self.examples.ratings[batch.events])
        rated = ~ratings.isnan()
        return (outputs[rated, 0, 1] - ratings[rated]).square()

    def quality(self) -> float:
        errors = []

        def scores(batch: Batch) -> Tensor:
            outputs = self._outputs(batch)
            errors.extend(self._rating_errors(batch, outputs).tolist())
            return outputs[..., 0]

        ranking = ranking_quality(self._judged, scores)
        return ranking - _RATINGS_COUNT_FOR * float(np.mean(errors or [0]))

    def export(self, folder: Folder) -> None:
        folder.save_array("documents", self.documents.served)
        folder.save_array("contents", self._contents)
        folder.save_array("standing", self.standing.of_items())
        folder.save_array("usual", self.standing.usual)
        words, factors = self.network.words.num_embeddings, self.settings.factors

        def sample(likes: int, rows: int, length: int, domain: int) -> dict[str, Tensor]:
            return {
                "user_document": torch.randint(words, (likes, length)),
                "source_document": torch.randint(words, (likes, length)),
                "source_content": torch.randint(words, (likes, factors)),
                "user_offset": torch.randn(likes),
                "domain": torch.tensor([domain]),
                "target_documents": torch.randint(words, (1, rows, length)),
                "target_contents": torch.randint(words, (1, rows, factors)),
                "standing": torch.randn(1, rows, 2),
            }

        last, length = self.examples.domains - 1, self.settings.document_words
        samples = [sample(3, 7, 5, 0), sample(1, 1, 2, last), sample(4, 100, length, last)]
        export(self.network, samples, folder.new_file(GRAPH_FILE))
