from ..study import Study


def advance_rounds(study: Study) -> None:
    """To be written."""
