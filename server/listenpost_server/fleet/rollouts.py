from ..study import Study


def advance_rollouts(study: Study) -> None:
    """To be written."""
