def search() -> None:
    """Find the frames most like an example."""
