"""What the signals that PyTorch trains have in common, on the side of the build."""

import shutil
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from app.engine.arrays import Folder
from app.engine.feedback import Verdict
from training.data.dataset import Dataset
from training.neural import jobs
from training.neural.settings import Pairs
from training.signals.base import Context, Fit, Late

FEWEST_USERS = 20


class Neural(Late):
    needs_paired_users: ClassVar[bool] = False

    def missing(self, data: Dataset) -> str | None:
        return self.lacks(data) or (None if jobs.has_extra() else f"PyTorch: {jobs.INSTALL}")

    def lacks(self, data: Dataset) -> str | None:
        """What the data lacks."""
        if self.needs_paired_users and len(data.domains) > 1:
            if data.paired.sum() < FEWEST_USERS:
                return f"{FEWEST_USERS} users who like items in more than one domain"
        elif (data.likes.getnnz(axis=1) > 1).sum() < FEWEST_USERS:
            return f"{FEWEST_USERS} users who like more than one item"
        return None

    def trained(
        self, data: Dataset, context: Context, arrays: jobs.Arrays, **given: object
    ) -> tuple[Folder, str]:
        """The task's outputs, and a remark on the training."""
        events = data.events[data.met]
        histories = {
            "users": data.users[data.met],
            "keys": events.keys.astype(np.int64),
            "pulls": (events.verdicts == Verdict.LIKE) - 1.0 * (events.verdicts == Verdict.DISLIKE),
            "ratings": events.ratings,
            "starts": np.array(data.starts),
        }
        given |= {"seed": context.seed, "settings": self.model_dump(exclude={"blend"})}
        outputs = jobs.train(self.name, given, {**histories, **arrays}, context.cache)
        return outputs, f"{outputs.json(jobs.REPORT)['epochs']} epochs"


def reranker(
    data: Dataset,
    settings: Pairs,
    outputs: Folder,
    remark: str,
    **files: Mapping[str, object] | list[str],
) -> Fit:
    def save(folder: Folder) -> None:
        shutil.copytree(outputs.path, folder.path, ignore=lambda *_: [f"{jobs.REPORT}.json"])
        folder.save_json("settings", settings.model_dump(include={"history", "pooled_likes"}))
        for name, value in files.items():
            folder.save_json(name, value)

    return Fit({domain.name: {} for domain in data.domains}, remarks=[remark], save_judge=save)
