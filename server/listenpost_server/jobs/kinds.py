"""The kinds of job."""

# Each takes the Work and the job's arguments, returns a message for people, and is safe to run again.
FUNCTIONS = {
    "upload": "listenpost_server.training.uploads:import_upload",
    "archive": "listenpost_server.archives.reading:read_archive",
    "campaign": "listenpost_server.campaigns.filling:fill_campaign",
    "import": "listenpost_server.exchange.importing:import_labels",
    "train": "listenpost_server.training.retrain:retrain",
    "compare": "listenpost_server.training.gate:compare_job",
    "explore": "listenpost_server.explore.indexing:index_sounds",
    "round": "listenpost_server.rounds.picking:pick_round",
    "audit": "listenpost_server.audits.drawing:draw_audit",
    "report": "listenpost_server.reports.making:make_report",
    "study": "listenpost_server.reports.studies:run_study",
}
