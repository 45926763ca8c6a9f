"""An audit's sample as the table that `listenpost audit estimate` reads."""

import csv
import io
from collections.abc import Sequence

from listenpost_models.audit.files import REQUIRED
from listenpost_proto.tables import as_text

from .tables import Audit
from .units import Unit

_OTHER_COLUMNS = "weight,score,site,recorder_type,recording,channel,start,end,simulated"
_LABELS = {"yes": "1", "no": "0", "uncertain": "uncertain", None: ""}


def as_csv(audit: Audit, units: Sequence[Unit]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*REQUIRED, *_OTHER_COLUMNS.split(",")])
    for one in units:
        stratum = one.stratum + 1, audit.strata[one.stratum]["size"]
        said = int(one.score >= audit.threshold), int(one.score >= audit.range_from), _LABELS[one.verdict]
        names = as_text(one.site or ""), as_text(one.recorder_type or ""), one.recording_id
        place = one.channel + 1, one.start, one.end
        writer.writerow([*stratum, *said, one.weight, one.score, *names, *place, int(one.is_simulated)])
    return text.getvalue()
