"""Results as files, from pages, the command and the HTTP API."""
