"""Weighted samples that say how right a detector is, and the watch for drift."""
