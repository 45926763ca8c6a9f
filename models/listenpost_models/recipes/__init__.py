"""The ways to train. Each takes a Course and its own settings, and gives a Fit."""
