"""The kinds of job."""

from typing import NamedTuple


class Kind(NamedTuple):
    # Takes the Work and the job's arguments, returns a message for people, and is safe to run again.
    function: str
    title: str
    # Where its outcome is seen.
    page: str
    # Whether two with other arguments may run at once, given two workers.
    is_parallel: bool = False


KINDS = {
    "upload": Kind("training.uploads:import_upload", "Upload", "/detectors"),
    "archive": Kind("archives.reading:read_archive", "Scan of an archive", "/archives"),
    "campaign": Kind("campaigns.filling:fill_campaign", "Tasks for a campaign", "/campaigns"),
    "import": Kind("exchange.importing:import_labels", "Import of labels", "/labels"),
    "batch": Kind("training.retrain:make_batch", "Batch", "/detectors"),
    "train": Kind("training.retrain:retrain", "Training", "/detectors", is_parallel=True),
    "compare": Kind("training.gate:compare_job", "Comparison", "/detectors", is_parallel=True),
    "explore": Kind("explore.indexing:index_sounds", "Index of sounds", "/explore"),
    "round": Kind("rounds.picking:pick_round", "Picks for a round", "/rounds"),
    "learn": Kind("rounds.learning:learn", "Training", "/rounds"),
    "curve": Kind("rounds.curve:measure_curve", "Learning curve", "/rounds"),
    "audit": Kind("audits.drawing:draw_audit", "Draw of an audit", "/audits"),
    "report": Kind("reports.making:make_report", "Report", "/reports", is_parallel=True),
    "study": Kind("reports.studies:run_study", "Study", "/studies", is_parallel=True),
}
