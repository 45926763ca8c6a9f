"""Long lists in portions, since a statement takes only so many values."""

from collections.abc import Iterable, Iterator
from itertools import batched


def portions[Item](items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    return map(list, batched(items, size, strict=False))
