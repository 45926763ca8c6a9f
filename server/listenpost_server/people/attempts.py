"""Limits on tries at a password."""

import ipaddress

from limits import RateLimitItemPerDay, RateLimitItemPerHour, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter, MovingWindowRateLimiter

from .logins import as_login

# An address gets more tries than a name, since a room of volunteers shares one.
_OF_ADDRESS, _OF_NAME_AT_ADDRESS = RateLimitItemPerMinute(120), RateLimitItemPerMinute(10)
_OF_NAME = RateLimitItemPerHour(100)
_FAMILIAR = RateLimitItemPerDay(1, 30)


class LoginAttempts:
    def __init__(self) -> None:
        self._tries = MovingWindowRateLimiter(MemoryStorage())
        self._successes = FixedWindowRateLimiter(MemoryStorage())

    def refusal(self, address: str, name: str) -> str | None:
        """Counts a try. Guesses from elsewhere lock nobody out where they have logged in before."""
        address, name = _network(address), as_login(name)
        if not (
            self._tries.hit(_OF_ADDRESS, address) and self._tries.hit(_OF_NAME_AT_ADDRESS, address, name)
        ):
            return "Too many tries. Wait a minute."
        is_familiar = not self._successes.test(_FAMILIAR, address, name)
        if not is_familiar and not self._tries.hit(_OF_NAME, name):
            return "Too many tries at this name. Wait an hour, or ask the admin for a link."
        return None

    def succeeded(self, address: str, name: str) -> None:
        self._successes.hit(_FAMILIAR, _network(address), as_login(name))


def _network(address: str) -> str:
    """With IPv6, one subscriber has a whole network."""
    try:
        found = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(found.ipv4_mapped or ipaddress.IPv6Network((int(found), 64), strict=False))
