"""Labels and reviewed spans, apart from where they are stored."""

from .base import Channel, Name, Record, Score, Seconds, Verdict


class Label(Record):
    """A verdict on a target in a span of a recording's channel, perhaps with a band."""

    target: Name
    start: Seconds
    end: Seconds
    verdict: Verdict = "yes"
    channel: Channel = 0
    low_hz: float | None = None
    high_hz: float | None = None
    # A soft label's share of yes votes.
    share: Score | None = None


class ReviewedSpan(Record):
    """Audio that someone finished for a target. Only there does "no label" mean no."""

    target: Name
    start: Seconds
    end: Seconds
    channel: Channel = 0
