"""Reports made through the real pages."""

from listenpost_server.reports.tables import Document
from tests.server.messages import rows, run_next_job


def assert_report_is_made(study, lead, detector_id, **form):
    """Returns the figures of its first target."""
    assert lead.post("/reports", data={"detector": detector_id, **form}).status_code == 303
    assert "Made the report" in run_next_job(study)
    address = f"/reports/{rows(study, Document)[-1].id}"
    assert f"{address}.html" in lead.get("/reports").text
    page, figures = lead.get(f"{address}.html").text, lead.get(f"{address}.json").json()["targets"][0]
    assert page.count("data:image/svg+xml") >= 2
    assert (
        f"{figures['target']}: {figures['answer']['verdict']}" in page.rpartition("as good as our people?")[2]
    )
    return figures
