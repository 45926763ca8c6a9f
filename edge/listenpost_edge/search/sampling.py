"""A sampler is released like a detector, but knows no target: it has devices send clips to explore."""

from listenpost_proto.card import Card

SAMPLER_RECIPE = "sampler"
SAMPLER_TARGET = "any sound"


def is_sampler(card: Card) -> bool:
    return card.training.recipe == SAMPLER_RECIPE
