"""Which results someone asks for. Pages, exports and the API all take the same fields."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import ColumnElement, and_, or_, select, true

from listenpost_proto.base import Name, Score

from .clock import DAY_S, clock_seconds
from .sites.placing import name_key
from .sites.tables import SiteName
from .tables import DetectionRow, RecordingRow, Run
from .tallies.tables import ANY_TARGET, DetectionTally, EffortTally

Standing = Literal["all", "kept", "confirmed", "unreviewed", "rejected"]
STANDINGS: dict[Standing, str] = {
    "all": "All",
    "kept": "Not rejected",
    "confirmed": "Confirmed by people",
    "unreviewed": "Not reviewed by people",
    "rejected": "Rejected",
}
PEOPLE = ("people", "simulated")
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 1, 1))]
# When a detection starts, in clock seconds of local time.
LOCAL_S = RecordingRow.local_s + DetectionRow.start


class Selection(BaseModel):
    """Days are local, and both count."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: Name | None = None
    site: Name | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    verdict: Standing = "all"
    min_score: Score | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, fields: Any) -> Any:
        """A form sends the fields that were left empty, too."""
        return {key: value for key, value in fields.items() if value not in ("", None)}

    def query(self, **changes: Any) -> dict[str, Any]:
        """For a link to another page of the same results."""
        fields = self.model_dump(include=set(Selection.model_fields), exclude_defaults=True) | changes
        return {key: value for key, value in fields.items() if value is not None}

    def of_effort(self) -> ColumnElement[bool]:
        return and_(EffortTally.target == (self.target or ANY_TARGET), self.of_place(EffortTally))

    def of_tallies(self) -> ColumnElement[bool]:
        """The tallies that count at least one detection of the selection."""
        scored = DetectionTally.best >= self.min_score if self.min_score else true()
        return and_(self._of_kind(DetectionTally), self.of_place(DetectionTally), scored)

    def of_detections(self) -> ColumnElement[bool]:
        """For a query that joins detections to their runs and recordings."""
        conditions = [Run.is_current == true(), self._of_kind(DetectionRow), self._of_site(RecordingRow)]
        if self.min_score:
            conditions.append(DetectionRow.score >= self.min_score)
        if self.first_day or self.last_day:
            first, last = self.first_day or date.min, self.last_day or date.max
            is_timed = and_(clock_seconds(first) <= LOCAL_S, clock_seconds(last) + DAY_S > LOCAL_S)
            is_dated = and_(RecordingRow.local_s.is_(None), RecordingRow.day.between(first, last))
            conditions.append(or_(is_timed, is_dated))
        return and_(*conditions)

    def of_place(self, table: type[DetectionTally | EffortTally]) -> ColumnElement[bool]:
        return and_(
            self._of_site(table),
            table.day >= self.first_day if self.first_day else true(),
            table.day <= self.last_day if self.last_day else true(),
        )

    def _of_site(self, table: type[DetectionTally | EffortTally | RecordingRow]) -> ColumnElement[bool]:
        if self.site is None:
            return true()
        return table.site_id == select(SiteName.site_id).filter_by(name=name_key(self.site)).scalar_subquery()

    def _of_kind(self, table: type[DetectionTally | DetectionRow]) -> ColumnElement[bool]:
        return and_(table.target == self.target if self.target else true(), has_standing(table, self.verdict))


def has_standing(table: type[DetectionTally | DetectionRow], standing: Standing) -> ColumnElement[bool]:
    match standing:
        case "all":
            return true()
        case "kept":
            return table.verdict != "no"
        case "confirmed":
            return and_(table.judge.in_(PEOPLE), table.verdict == "yes")
        case "unreviewed":
            return table.judge.not_in(PEOPLE)
        case "rejected":
            return table.verdict == "no"
