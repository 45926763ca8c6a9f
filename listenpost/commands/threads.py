"""For the commands that spread their work over processes, or need only one core."""

import os


def start_no_blas_threads() -> None:
    """Call before numpy loads, or it starts a thread for each core that then has nothing to do."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
