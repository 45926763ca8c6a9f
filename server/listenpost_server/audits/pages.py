"""The Evidence section's pages for audits, the gate and drift."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from sqlalchemy import select

from listenpost_models.audit.telling import score_text
from listenpost_models.comparison import MARGIN
from listenpost_proto.base import Text

from ..archives.tables import Archive
from ..campaigns.forms import LARGEST_PANEL
from ..database.base import now
from ..fleet.tables import Device
from ..people.roles import works_alone
from ..training import gate
from ..training.detectors import all_detectors
from ..training.tables import ComparisonRow, Overrule
from ..web.common import Lead, Reader, RowNumber, TheStudy, go_to, render
from .drift import open_flags, verdicts_on
from .exporting import as_csv
from .figures import WANTED_PRECISION, audit_figures, strata_of
from .scope import SCOPES
from .starting import FEWEST_LABELS, MOST_LABELS, Plan, start_audit
from .tables import Audit, DriftFlag
from .units import drawn_units

router = APIRouter(prefix="/audits")
_SHOWN = 50


@router.get("")
def audits_page(request: Request, study: TheStudy, _: Reader) -> Response:
    with study.read() as session:
        detectors = all_detectors(session)
        return render(
            request,
            "audits.html",
            audits=session.scalars(select(Audit).order_by(Audit.id.desc())).all(),
            archives=session.scalars(select(Archive).order_by(Archive.id.desc())).all(),
            has_devices=session.scalar(select(Device.id).limit(1)) is not None,
            detectors=detectors,
            targets=list(dict.fromkeys(name for row in detectors for name in row.card.target_names)),
            is_alone=works_alone(session),
            flags=len(open_flags(session)),
            usual=Plan.model_validate({}),
            scopes=SCOPES,
            limits={"fewest": FEWEST_LABELS, "most": MOST_LABELS, "panel": LARGEST_PANEL},
        )


@router.post("")
def draw(study: TheStudy, lead: Lead, plan: Annotated[Plan, Form()]) -> Response:
    return go_to(f"/audits/{start_audit(study, lead, plan)}")


@router.get("/gate")
def gate_page(request: Request, study: TheStudy, _: Reader) -> Response:
    with study.read() as session:
        rows = session.scalars(select(ComparisonRow).order_by(ComparisonRow.id.desc()).limit(_SHOWN)).all()
        overrules = session.scalars(select(Overrule).order_by(Overrule.id.desc())).all()
        return render(request, "gate.html", comparisons=rows, overrules=overrules, gate=gate, margin=MARGIN)


@router.get("/drift")
def drift_page(request: Request, study: TheStudy, _: Reader) -> Response:
    closed = select(DriftFlag).where(DriftFlag.closed.is_not(None)).order_by(DriftFlag.closed.desc())
    with study.read() as session:
        flags = open_flags(session)
        return render(
            request,
            "drift.html",
            flags=[(flag, verdicts_on(session, flag)) for flag in flags[:_SHOWN]],
            more=max(0, len(flags) - _SHOWN),
            closed=session.scalars(closed.limit(_SHOWN)).all(),
        )


@router.post("/drift/{flag}/close")
def close_flag(study: TheStudy, lead: Lead, flag: RowNumber, note: Annotated[Text, Form()] = "") -> Response:
    with study.write() as session:
        row = session.get_one(DriftFlag, flag)
        if row.closed is None:
            row.closed, row.closed_by, row.note = now(), lead.id, note.strip()
    return go_to("/audits/drift")


@router.get("/{audit}")
def audit_page(
    request: Request,
    study: TheStudy,
    _: Reader,
    audit: RowNumber,
    precision: Annotated[float, Query(gt=0, le=1)] = WANTED_PRECISION,
) -> Response:
    with study.read() as session:
        row = session.get_one(Audit, audit)
        units = drawn_units(session, row)
        return render(
            request,
            "audit.html",
            audit=row,
            figures=audit_figures(row, units, precision) if any(one.verdict for one in units) else None,
            strata=strata_of(row, units),
            wanted=precision,
            scopes=SCOPES,
            score_text=score_text,
        )


@router.get("/{audit}/sample.csv")
def download(study: TheStudy, _: Reader, audit: RowNumber) -> Response:
    with study.read() as session:
        row = session.get_one(Audit, audit)
        text = as_csv(row, drawn_units(session, row))
    headers = {"Content-Disposition": f'attachment; filename="audit-{row.id}.csv"'}
    return Response(text, media_type="text/csv", headers=headers)
