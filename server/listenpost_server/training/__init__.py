"""Detectors: uploads, batches, retraining and the comparison before a release."""
