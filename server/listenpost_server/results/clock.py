"""Clock seconds: a time on a wall clock as a number, which both databases can add to and compare."""

from datetime import UTC, date, datetime, time, timedelta

DAY_S = 86400
HOUR_S = 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def clock_seconds(moment: date) -> float:
    """Any zone is ignored, and a day stands for its start."""
    start = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return (start.replace(tzinfo=UTC) - _EPOCH).total_seconds()


def clock_time(seconds: float) -> datetime:
    """A clock that is set past the year 9000 stops there."""
    return (_EPOCH + timedelta(seconds=min(seconds, 7030 * 365 * DAY_S))).replace(tzinfo=None)
