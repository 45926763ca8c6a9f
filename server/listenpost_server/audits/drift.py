from ..study import Study


def watch_for_drift(study: Study) -> None:
    """To be written."""
