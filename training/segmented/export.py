"""Writes coefficients as the ONNX graph that serves them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from training.segmented.regression import Coefficients


def export(coefficients: Coefficients, path: Path) -> None:
    """Its outputs are the fields of `app.engine.segmented.model.Prediction`."""
    shared, offsets = coefficients.shared, coefficients.offsets
    width = len(shared) - 1
    constants = {
        "main_effect": shared[:-1],
        "main_intercept": shared[-1:],
        "group_effects": offsets[:, :-1],
        "group_intercepts": offsets[:, -1:],
    }
    steps = [
        ("Identity", ["main_effect"], "shared"),
        ("MatMul", ["groups", "group_effects"], "offsets"),
        ("MatMul", ["groups", "group_intercepts"], "intercept_offset"),
        ("Add", ["shared", "offsets"], "weights"),
        ("MatMul", ["weights", "features"], "sums"),
        ("Sum", ["sums", "main_intercept", "intercept_offset"], "logits"),
        ("Sigmoid", ["logits"], "probabilities"),
    ]

    def tensor(name: str, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    graph = helper.make_graph(
        [helper.make_node(operator, given, [made]) for operator, given, made in steps],
        "segmented",
        [tensor("features", width, "pairs"), tensor("groups", len(offsets))],
        [
            *(tensor(name, "pairs") for name in ("logits", "probabilities")),
            *(tensor(name, width) for name in ("shared", "offsets")),
        ],
        initializer=[numpy_helper.from_array(np.array(v), n) for n, v in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path
    )
