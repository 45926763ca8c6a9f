import pytest
import torch

from listenpost_models.bank import load_bank
from listenpost_models.fitting import fit_small, small_plan
from tests.models.material import FRONT_END, RATE, boxed, judged, rng, sources
from tests.support import beeps


def first_weights(material, **changes):
    bank = load_bank(sources(material), ["beep"], FRONT_END, rng())
    torch.manual_seed(0)
    network = fit_small(bank, small_plan(1, 3)._replace(**changes), rng(), lambda share: None)
    return network.body[0].convolve.weight


@pytest.mark.parametrize("has_box", [False, True])
def test_when_a_call_sounds_is_learnt_only_where_a_box_says_so(tmp_path, has_box):
    material = [
        judged(tmp_path / "yes.wav", beeps(2, [0.9], RATE), True),
        boxed(tmp_path / "long.wav", 9, at=[5] if has_box else []),
    ]
    assert first_weights(material).equal(first_weights(material, timing_weight=0)) != has_box


def test_a_plan_can_ask_for_stripes(tmp_path):
    material = [boxed(tmp_path / "a.wav", 9, at=[5])]
    assert not first_weights(material).equal(first_weights(material, has_stripes=True))
