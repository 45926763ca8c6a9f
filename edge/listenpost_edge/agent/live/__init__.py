"""Listening to a microphone."""
