"""Devices: the broker, enrolment, ingest and releases."""
