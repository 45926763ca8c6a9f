"""Recordings as they come off the card: finding, describing and reading them."""
