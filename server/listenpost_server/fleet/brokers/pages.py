from fastapi import APIRouter
from fastapi.responses import Response

from ...web.common import Lead, TheStudy, go_to
from ..recovery import confirm

router = APIRouter()


@router.post("/restore/confirm")
def confirm_restore(study: TheStudy, _: Lead) -> Response:
    with study.write() as session:
        confirm(session)
    return go_to("/devices")
