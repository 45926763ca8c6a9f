def backup() -> None:
    """Copy a study."""


def restore() -> None:
    """Bring a study back."""
