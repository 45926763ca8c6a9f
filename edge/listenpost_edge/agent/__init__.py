"""The agent: scores new recordings beside the recorder, and reports to the server."""
