"""Folders of recordings that the server can read."""
