"""Counts by recorder-day, kept up to date so that no page has to read every detection."""
