"""The active-learning loop: what to label next, when to retrain and when to stop."""
