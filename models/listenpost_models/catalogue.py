"""The recipes and presets by name. Nothing here imports torch, so pages and early checks can use it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from .defaults import Band, make_detector_front_end, make_dubus_front_end, make_van_osta_front_end

Setting = float | tuple[float, ...]


class Recipe(NamedTuple):
    # In `recipes`, with a `Settings` and a `train`.
    module: str
    make_front_end: Callable[[float, Band], FrontEnd]
    takes_unlabelled: bool


class Preset(NamedTuple):
    recipe: str
    frame_s: float
    band: Band
    settings: Mapping[str, Setting]


DEFAULT_RECIPE = "best"
RECIPES = {
    "best": Recipe("best", make_detector_front_end, takes_unlabelled=True),
    "quick": Recipe("quick", make_detector_front_end, takes_unlabelled=True),
    "van-osta": Recipe("van_osta", make_van_osta_front_end, takes_unlabelled=False),
    "dubus": Recipe("dubus", make_dubus_front_end, takes_unlabelled=False),
}
PRESETS = {
    "finch": Preset("van-osta", 1.8, (1500, 5000), {"size": 224}),
    "blue-whale": Preset("dubus", 50, (5, 120), {"batch": 5, "rate": 1e-4, "epochs": 40}),
    "blue-whale-d-call": Preset("dubus", 50, (5, 120), {"batch": 4, "rate": 1e-3, "epochs": 25}),
}


def get_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise ListenpostError(f'There is no recipe "{name}". The recipes are: {", ".join(RECIPES)}.')
    return RECIPES[name]


def get_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise ListenpostError(f'There is no preset "{name}". The presets are: {", ".join(PRESETS)}.')
    return PRESETS[name]
