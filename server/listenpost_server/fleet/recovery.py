from ..study import Study


def after_restore(study: Study) -> None:
    """To be written."""
