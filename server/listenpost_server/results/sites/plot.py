"""Laying sites out on a square, true to scale, with no map behind them to fetch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .tables import Site

KM_A_DEGREE = 111.2
# Of the square's side, the share that the sites may span.
_FILL = 0.76


@dataclass(frozen=True)
class Layout:
    """Places are shares of the square's side, from its top left. North is up."""

    places: dict[int, tuple[float, float]]
    scale_km: float
    scale_share: float


def lay_out(sites: Sequence[Site]) -> Layout | None:
    known = {
        one.id: (one.latitude, one.longitude)
        for one in sites
        if one.latitude is not None and one.longitude is not None
    }
    if not known:
        return None
    latitudes, longitudes = zip(*known.values(), strict=True)
    squeeze = math.cos(math.radians((min(latitudes) + max(latitudes)) / 2))
    # From the first site, so that those on either side of the date line stay together.
    east = [((one - longitudes[0] + 180) % 360 - 180) * squeeze * KM_A_DEGREE for one in longitudes]
    south = [-one * KM_A_DEGREE for one in latitudes]
    side_km = max(max(east) - min(east), max(south) - min(south), 0.1) / _FILL
    across, down = (
        [0.5 + (km - (min(axis) + max(axis)) / 2) / side_km for km in axis] for axis in (east, south)
    )
    decade = 10.0 ** math.floor(math.log10(side_km / 4))
    scale_km = max(step * decade for step in (1, 2, 5) if step * decade <= side_km / 4 * 1.0001)
    return Layout(dict(zip(known, zip(across, down, strict=True), strict=True)), scale_km, scale_km / side_km)
