"""How often a report gives each answer.

python -m benchmarks.reports [--trials 100]
"""

import argparse
from collections import Counter

import numpy as np

from listenpost_models.evaluation.answer import answer
from listenpost_models.evaluation.people import swap_in
from tests.models.simulated import simulated_trial


def answers(trials):
    """Two simulated people have a noise of 0.45, and the detector as much or more."""
    for noise in (0.45, 0.51, 0.6):
        for calls in (50, 300):
            said, gaps = Counter(), []
            for seed in range(trials):
                units, verdicts = simulated_trial(calls, noise, seed)
                swap = swap_in(units, verdicts, (), units.weight, seed)
                said[answer(calls, True, [swap], []).verdict] += 1
                gaps.append(swap.difference.value)
            print(f"Its alpha less the people's {np.mean(gaps):+.3f}, {calls} calls: {dict(said)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    answers(parser.parse_args().trials)


if __name__ == "__main__":
    main()
