"""Keeping a server well: backups, retention, health and logs."""
