def evaluate() -> None:
    """Write a detector's report."""
