def counted(number: int, noun: str) -> str:
    """A report may go with a paper, so it says "1 call" and "2 calls", not "call(s)"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
