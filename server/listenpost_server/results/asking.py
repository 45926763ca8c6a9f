"""Asking for the clip of a detection that has none."""

from sqlalchemy import select

from ..archives.clipping import cut_asked
from ..fleet.tables import Device
from ..study import Study
from .tables import ClipRow, DetectionRow


def ask_for_clip(study: Study, detection_id: str) -> str:
    """An archive cuts it at once. Else the wish stands for the device or the next scan, as this says."""
    with study.read() as session:
        device_id = session.get_one(DetectionRow, detection_id).run.device_id
        if session.scalar(select(ClipRow.id).filter_by(detection_id=detection_id).limit(1)):
            return ""
    if (cause := cut_asked(study, detection_id)) is None:
        return ""
    with study.write() as session:
        session.get_one(DetectionRow, detection_id).clip_request = "wanted"
        if device_id:
            session.get_one(Device, device_id).has_news = True
    return "Asked for" if device_id else f"Left for the archive's next scan: {cause}"
