"""Exports transformers weights to ONNX: `python -m training.encoders.export FOLDER OUT`.

It runs as a process of its own, because torch and FAISS can crash when they share one.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from transformers import AutoModel

from app.engine.encoder import TOKENS

_TOLERANCE = 1e-3


class _HiddenStates(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(
            folder, attn_implementation="eager", dtype=torch.float32
        )

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.model(input_ids=input_ids, attention_mask=attention_mask)[0]
        return states


def export(folder: Path, out: Path) -> None:
    network = _HiddenStates(folder).eval()
    torch.manual_seed(0)

    def sample(batch: int, length: int) -> dict[str, torch.Tensor]:
        ids = torch.randint(network.model.config.vocab_size, (batch, length))
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    traced = sample(2, 16)
    torch.onnx.export(
        network,
        kwargs=traced,
        f=out,
        dynamic_shapes=dict.fromkeys(traced, free),
        dynamo=True,
        external_data=False,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(out, providers=["CPUExecutionProvider"])
    for inputs in (sample(1, 3), sample(3, 41), sample(1, TOKENS)):
        with torch.no_grad():
            expected = network(**inputs).numpy()
        found = session.run(None, {name: value.numpy() for name, value in inputs.items()})[0]
        if not (gap := np.abs(found - expected).max()) <= _TOLERANCE:
            sys.exit(f"ONNX differs from PyTorch by {gap:.2g}")


if __name__ == "__main__":
    export(Path(sys.argv[1]), Path(sys.argv[2]))
