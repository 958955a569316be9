"""Packs one target's channels into the arrays that `app.engine.blend.Blend` reads."""

import numpy as np
from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Folder, Ints
from app.engine.manifest import Channel
from training.signals.base import Channels, Neighbors, Prior, Vectors
from training.signals.matrices import as_int8


def pack(folder: Folder, channels: Channels, keys: int, rows: int) -> list[Channel]:
    """Returns the channels in the order of their columns."""
    listed: list[Channel] = []
    row_type = np.uint16 if rows <= 2**16 else np.int32
    items: list[Ints] = [np.zeros((rows, 0), np.int8)]
    likes: list[Ints] = [np.zeros((keys, 0), np.int8)]
    neighbors: list[Ints] = [np.zeros((keys, 0), row_type)]
    steps: list[Floats] = []
    likeness: list[Floats] = [np.zeros(0, np.float32)]
    priors = []
    for name, channel in channels.items():
        if isinstance(channel, Vectors):
            (item_codes, item_steps), (like_codes, like_steps) = map(
                as_int8, (channel.items, channel.likes)
            )
            items.append(item_codes)
            likes.append(like_codes)
            steps.append(item_steps * like_steps)
            likeness.append(item_steps)
            listed.append(Channel(name=name, kind="vectors", width=len(item_steps)))
    for name, channel in channels.items():
        if isinstance(channel, Neighbors):
            leads_to, strengths = _padded(channel.strengths)
            codes, strength_steps = as_int8(strengths)
            neighbors.append(leads_to.astype(row_type))
            likes.append(codes)
            steps.append(strength_steps)
            listed.append(Channel(name=name, kind="neighbors", width=len(strength_steps)))
    for name, channel in channels.items():
        if isinstance(channel, Prior):
            priors.append(channel.values)
            steps.append(np.ones(1))
            listed.append(Channel(name=name, kind="prior", width=1))
    folder.save_array("items", np.hstack(items))
    folder.save_array("likes", np.hstack(likes))
    folder.save_array("neighbors", np.hstack(neighbors))
    folder.save_array("priors", np.stack(priors, axis=1).astype(np.float32))
    folder.save_array("steps", np.concatenate(steps))
    folder.save_array("likeness", np.concatenate(likeness))
    return listed


def _padded(table: csr_matrix) -> tuple[Ints, Floats]:
    """Rows of one width, strongest first, so that each column's values are of one size."""
    counts = np.diff(table.indptr)
    filled = np.arange(counts.max()) < counts[:, None]
    leads_to, strengths = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, np.float32)
    leads_to[filled], strengths[filled] = table.indices, table.data
    order = (-strengths).argsort(axis=1, kind="stable")
    return np.take_along_axis(leads_to, order, 1), np.take_along_axis(strengths, order, 1)
