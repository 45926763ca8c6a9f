"""Filling in the templates beside this file."""

import json
import re
from dataclasses import asdict
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..evaluation.records import Report
from ..evaluation.wording import counted
from ..studies.results import Result
from . import POLICY, plots


def report_page(report: Report) -> str:
    return _render("report.html", report=report)


def study_page(result: Result) -> str:
    return _render("study.html", study=result)


def as_json(figures: Report | Result) -> str:
    return json.dumps(asdict(figures), allow_nan=False)


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("listenpost_models.documents", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.globals |= {"plots": plots, "policy": POLICY, "count": counted}
    environment.filters["number"] = _number
    environment.filters["minus"] = lambda text: re.sub(r"(?<= )-(?=\d)", "\N{MINUS SIGN}", text)
    return environment


def _number(value: float, form: str = ".2f") -> str:
    """Besides Python's formats there is "rate", which keeps two or three digits of any size."""
    if form == "rate":
        form = ",.0f" if value >= 100 or not value else ".1f" if value >= 1 else ".2g"
    return format(value, form).replace("-", "\N{MINUS SIGN}")
