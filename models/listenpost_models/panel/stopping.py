"""When a task has had enough votes. Plain Python, as the queue asks at every answer."""

from collections import Counter
from collections.abc import Hashable, Iterable

LEAD = 4


def is_decided(votes: Iterable[Hashable], panel_size: int = 13, lead: int = LEAD) -> bool:
    """Whether the panel is full, or one answer has most of a full panel, or most votes and a clear lead."""
    counts = Counter(votes)
    first, second, *_ = [*sorted(counts.values(), reverse=True), 0, 0]
    is_ahead = first - second >= lead and 2 * first > counts.total()
    return is_ahead or 2 * first > panel_size or counts.total() >= panel_size
