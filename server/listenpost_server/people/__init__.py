"""Logins, roles and invitations."""
