"""Active learning: which frames to label next, and when to stop. Nothing here imports torch."""
