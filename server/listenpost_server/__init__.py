"""The server: broker, ingest, storage, tasks, jobs, releases and pages."""
