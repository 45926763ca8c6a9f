"""A trained network and its card, as one ONNX file that is known to score as the network does."""

import logging
import math
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from listenpost_edge.pipeline.detector import INPUT_NAME, OUTPUT_NAME, Detector, to_scores
from listenpost_edge.pipeline.frontend import Floats
from listenpost_proto.card import CARD_KEY, Card
from listenpost_proto.errors import ListenpostError

from .networks import logits_of, streamlined

TOLERANCE = 1e-4
_CHECKED_FRAMES = 64
# Old enough for the oldest onnxruntime that devices may have.
_OPSET = 18
_IR_VERSION = 9


def export_detector(network: nn.Module, card: Card, inputs: Floats) -> bytes:
    """`inputs`, at least two, are what ONNX and Torch must agree on."""
    inputs = inputs[:: math.ceil(len(inputs) / _CHECKED_FRAMES)].copy()
    expected = to_scores(logits_of(network.cpu(), inputs))
    if not np.isfinite(expected).all():
        raise ListenpostError("Training went astray: the network's scores are not numbers")
    model = _convert(streamlined(network), torch.from_numpy(inputs[:2]))
    _strip_notes(model)
    onnx.helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    data: bytes = model.SerializeToString()
    difference = np.abs(to_scores(Detector(data, "The exported detector").run(inputs)) - expected).max()
    if not difference <= TOLERANCE:
        raise ListenpostError(f"The exported detector's scores differ from Torch's by {difference:.2g}")
    return data


def _convert(network: nn.Module, example: torch.Tensor) -> onnx.ModelProto:
    # The exporter chatters about its own internals; the comparison afterwards is the real check.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_shapes=({0: "n"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model.ir_version = _IR_VERSION
    return model


def _strip_notes(model: onnx.ModelProto) -> None:
    """The exporter notes stack traces, with the paths of this machine."""
    graph = model.graph
    values = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    parts: list[Any] = [model, graph, *graph.node, *values]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
