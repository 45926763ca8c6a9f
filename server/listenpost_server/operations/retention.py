from ..study import Study


def remove_old_clips(study: Study) -> None:
    """To be written."""
