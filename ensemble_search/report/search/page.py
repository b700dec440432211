"""report.html: one file that needs no network."""

import base64
import hashlib
import re
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ensemble_search.data.messages import counted, printable
from ensemble_search.evaluation import wording
from ensemble_search.evaluation.confidence import BINS
from ensemble_search.evaluation.intents import FEW_ROWS, MOST_CONFUSIONS
from ensemble_search.evaluation.search.figures import Report
from ensemble_search.report import entities
from ensemble_search.report.evaluation import rejection_rates
from ensemble_search.report.search import charts, filters, outlook, steps, views

_FILTERS = (
    charts.short_number,
    counted,
    wording.duration,
    wording.excerpt,
    wording.intents,
    wording.listed,
    wording.megabytes,
    wording.p_value,
    wording.percent,
    wording.points,
    wording.short_name,
)


def render_page(report: Report, commands: steps.Commands) -> str:
    script = _asset("tables.js")
    return (
        _jinja_environment()
        .get_template("report.html")
        .render(
            report=report,
            shown=report.shown,
            outlook=outlook.outlook(report),
            steps=steps,
            commands=commands,
            intents_in=partial(filters.intents_in, report=report),
            intent_numbers=filters.numbered_intents(report),
            member_numbers=filters.numbered_members(report),
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def render_short_page(template: str, **values: Any) -> str:
    """Fill in a page that has the report's look, and no script."""
    return _jinja_environment().get_template(template).render(style=_asset("report.css"), **values)


@cache
def _jinja_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a page is rendered once, and compiling takes longer than that
    )
    environment.filters |= {each.__name__: each for each in _FILTERS} | {"number": "{:,}".format, "label": _label}
    environment.globals |= {"charts": charts, "entities": entities, "views": views, "rejection_rates": rejection_rates}
    environment.globals |= {"BINS": BINS, "FEW_ROWS": FEW_ROWS, "MOST_CONFUSIONS": MOST_CONFUSIONS}
    return environment


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _label(name: str) -> Markup:
    """Escape a name, and let it wrap between the words of one such as `card_not_working`."""
    return Markup("<wbr>").join(re.split(r"(?<=[_#])", printable(wording.short_name(name))))


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
