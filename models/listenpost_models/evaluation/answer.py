"""Is it as good as our people? Yes, no, or why that cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..panel.alpha import TOLERABLE
from ..panel.bootstrap import FEWEST_BLOCKS
from ..splits import MIN_CALLS
from .people import Agreement, Swap
from .wording import counted

# How far under the people's alpha still counts as within their range. The weakest pair sets it, within
# bounds: two people have no range, and one careless person must not let every detector pass.
MARGINS = (0.05, 0.1)
# With fewer, even a detector that missed none of them may miss a tenth of all calls.
CALLS_FOR_YES = 30


@dataclass(frozen=True)
class Answer:
    verdict: Literal["yes", "no", "cannot tell"]
    why: str
    margin: float | None = None


def answer(calls: int, has_overlap: bool, swaps: Sequence[Swap], agreement: Sequence[Agreement]) -> Answer:
    """For a weighted sample `swaps` has a second comparison, unweighted, and the two must concur."""
    swap = swaps[0]
    if calls < MIN_CALLS:
        why = f"The test sample holds {counted(calls, 'call')}, and it takes {MIN_CALLS}. Label more audio."
    elif not has_overlap:
        why = (
            "No frame was judged by two people, so nothing shows how well people agree with each other. "
            "Have a second person label some of the same audio, without seeing the first one's labels."
        )
    elif not swap.frames:
        why = (
            "Everyone who judged the same frames also labelled its training audio, and it may have copied "
            "their habits. Have someone else label some of the test sample."
        )
    elif swap.calls < MIN_CALLS or swap.blocks < FEWEST_BLOCKS:
        why = (
            f"The frames that two people judged hold {counted(swap.calls, 'call')} in "
            f"{counted(swap.blocks, 'separate block')} of audio, and it takes {FEWEST_BLOCKS} such blocks. "
            "Have a second person label more."
        )
    else:
        pairs = [x.alpha.value for x in agreement if x.kind == "people" and x.calls >= MIN_CALLS]
        spread = max(((swap.people.value or 0) - x for x in pairs if x is not None), default=0)
        first, *others = (_compare(one, min(max(spread, MARGINS[0]), MARGINS[1])) for one in swaps)
        if first.verdict == "cannot tell" or all(other.verdict == first.verdict for other in others):
            return first
        why = (
            f'With the sample\'s weights the answer is "{first.verdict}", and without them '
            f'"{others[0].verdict}", so it hangs on a few frames that weigh much. Label a larger sample.'
        )
    return Answer("cannot tell", why)


def _compare(swap: Swap, margin: float) -> Answer:
    people, gap = swap.people.value, swap.difference
    if people is None or gap.value is None or gap.low is None or gap.high is None:
        return Answer("cannot tell", gap.note)
    figures = (
        f"People agree with it at an alpha of {swap.detector.value:.2f}, and with each other at "
        f"{people:.2f}. The difference is {gap.value:+.2f} (95% interval {gap.low:+.2f} to {gap.high:+.2f})"
    )
    limit = f"the {-margin:.2f} that still counts as within the people's range"
    if gap.high < -margin:
        return Answer("no", f"{figures}, wholly under {limit}.", margin)
    if gap.low < -margin:
        why = f"{figures}, which lies on both sides of {limit}. Have two people label more audio."
        return Answer("cannot tell", why, margin)
    if swap.calls < CALLS_FOR_YES:
        why = f"{figures}. That looks good, but rests on {swap.calls} calls, and a yes takes {CALLS_FOR_YES}."
        return Answer("cannot tell", why, margin)
    low_bar = " The people agree poorly, though, so this is a low bar." * (people < TOLERABLE)
    return Answer("yes", f"{figures}, wholly above {limit}.{low_bar}", margin)
