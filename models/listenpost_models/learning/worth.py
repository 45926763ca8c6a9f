"""What one label would teach. Ingest asks this of every clip, so it imports nothing."""


def chance_of_error(score: float, second_opinion: float | None = None) -> float:
    """How likely a label is to go against the detector, if the verifier's score is the chance of a call.

    Without a verifier the detector's own score stands in, so its most uncertain frames come out at a half.
    Only a verifier that disagrees can take a frame above that.
    """
    chance = score if second_opinion is None else second_opinion
    return chance * (1 - score) + (1 - chance) * score
