"""From values to the page's HTML, and to the JSON of its cards."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ensemble_search.data.labels import OUT_OF_SCOPE_LABEL
from ensemble_search.data.messages import counted
from ensemble_search.evaluation import wording
from ensemble_search.traffic.explanation import Word
from ensemble_search.traffic.inbox import Card


def render(template: str, code: int = 200, /, **values: Any) -> HTMLResponse:
    page = _TEMPLATES.get_template(f"{template}.html").render(values)
    return HTMLResponse(page.encode(errors="replace"), code)


def card_json(card: Card) -> dict[str, Any]:
    marked = zip(card.messages, card.entities, strict=True)
    return vars(card) | {
        "messages": [each._asdict() | {"entities": [span._asdict() for span in spans]} for each, spans in marked],
        "options": [each._asdict() for each in card.options],
    }


def intent_url(name: str) -> str:
    return f"/intent?name={quote(name, safe='')}"


def _pieces(text: str, words: Sequence[Word]) -> list[tuple[str, bool]]:
    """Cut a text into pieces, and say of each whether it is one of the words that counted most."""
    least = max([0.3, *(each.weight / 3 for each in words)])
    edges = [0, *(edge for each in words if each.weight >= least for edge in (each.start, each.end)), len(text)]
    return [(text[edges[at] : edges[at + 1]], at % 2 == 1) for at in range(len(edges) - 1)]


def _moment(when: datetime | float) -> str:
    when = when if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return when.isoformat(timespec="seconds")


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"OUT_OF_SCOPE": OUT_OF_SCOPE_LABEL}
_TEMPLATES.filters |= {
    "counted": counted,
    "day": lambda day: f"{date.fromisoformat(day):%d %b}".lstrip("0"),
    "excerpt": wording.excerpt,
    "intent_url": intent_url,
    "moment": _moment,
    "number": "{:,}".format,
    "percent": lambda share: wording.percent(share, 0),
    "pieces": _pieces,
}
