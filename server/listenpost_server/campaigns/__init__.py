"""Setting up and running campaigns."""
