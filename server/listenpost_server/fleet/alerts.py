from ..study import Study


def send_alerts(study: Study) -> None:
    """To be written."""
