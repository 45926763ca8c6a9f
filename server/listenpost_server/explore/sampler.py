"""Having devices send clips while there is no detector, by releasing a sampler in place of one."""

from importlib.metadata import version

import numpy as np
from sqlalchemy.orm import Session

from listenpost_edge.pipeline.detector import INPUT_NAME, OUTPUT_NAME
from listenpost_edge.search.sampling import SAMPLER_RECIPE, SAMPLER_TARGET, is_sampler
from listenpost_models.defaults import Band, make_front_end
from listenpost_models.search.examples import usual_frame_s
from listenpost_proto.base import derive_id
from listenpost_proto.card import CARD_KEY, Card, FrontEnd, Target, Training
from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..fleet.releases import current_release, newest_release, publish
from ..people.tables import Person
from ..study import Study
from ..training.detectors import add_detector


def released_sampler(session: Session) -> FrontEnd | None:
    release = newest_release(session)
    return release.detector.card.front_end if release and is_sampler(release.detector.card) else None


def release_sampler(study: Study, person: Person, band: Band) -> None:
    # Its clips then hold seven usual frames.
    front_end = make_front_end(2 * usual_frame_s(band), band)
    with study.read() as session:
        if not _is_needed(session, front_end):
            return
    row = add_detector(study, make_sampler(front_end), "The sampler")
    with study.write() as session:
        if _is_needed(session, front_end):
            publish(study, session, row, person)


def make_sampler(front_end: FrontEnd) -> bytes:
    """Its score rises with the patch of a frame that stands out most, and stays under 0.5.

    So it never says yes, its uncertain clips are the most striking sounds, and its audit sample has the rest.
    """
    from onnx import TensorProto, helper, numpy_helper

    constants = {"channel": np.array([1]), "floor": np.float32(0.01), "scale": np.float32(-2)}
    nodes = [
        helper.make_node("Unsqueeze", [INPUT_NAME, "channel"], ["picture"]),
        helper.make_node("AveragePool", ["picture"], ["patches"], kernel_shape=[6, 4], strides=[3, 2]),
        helper.make_node("GlobalMaxPool", ["patches"], ["highest"]),
        helper.make_node("Flatten", ["highest"], ["flat"]),
        helper.make_node("Max", ["flat", "floor"], ["peak"]),
        helper.make_node("Div", ["scale", "peak"], [OUTPUT_NAME]),
    ]
    shapes = {INPUT_NAME: ["n", front_end.columns, front_end.bands], OUTPUT_NAME: ["n", 1]}
    given, taken = (helper.make_tensor_value_info(x, TensorProto.FLOAT, shapes[x]) for x in shapes)  # type: ignore[arg-type]
    values = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, SAMPLER_RECIPE, [given], [taken], values)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    training = Training(
        recipe=SAMPLER_RECIPE,
        seed=0,
        created=now(),
        listenpost_version=version("listenpost"),
        labels_hash=derive_id(),
        recordings=(),
        groups=(),
    )
    target = Target(name=SAMPLER_TARGET, no_below=0, yes_from=1)
    card = Card(front_end=front_end, targets=(target,), training=training)
    helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    return bytes(model.SerializeToString())


def _is_needed(session: Session, front_end: FrontEnd) -> bool:
    if current_release(session):
        raise ListenpostError("Devices run a detector, and the clips that it sends can be explored.")
    return released_sampler(session) != front_end
