"""Detectors that pass every check at loading, and fail on real audio."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import tone_detector


def faulty_detector(fault):
    """On a loud call it gives "nan", or has an "error". Noise and the try-out swing too little for that."""
    model = onnx.load_from_string(tone_detector())
    graph = model.graph
    graph.node[-1].output[0] = "sound"
    constants = {"limit": np.float32(1), "table": np.zeros(1, np.float32)}
    graph.initializer.extend(
        numpy_helper.from_array(np.asarray(one), name) for name, one in constants.items()
    )
    steps = {
        "nan": [("Sub", ["limit", "peak"], "room", {}), ("Sqrt", ["room"], "extra", {})],
        "error": [
            ("Cast", ["peak"], "index", {"to": TensorProto.INT64}),
            ("Gather", ["table", "index"], "extra", {}),
        ],
    }
    for kind, inputs, output, options in [
        ("ReduceMax", ["mean"], "peak", {"keepdims": 0}),
        *steps[fault],
        ("Add", ["sound", "extra"], "logits", {}),
    ]:
        graph.node.append(helper.make_node(kind, inputs, [output], **options))
    return model.SerializeToString()
