"""Fills the templates. They escape every value, and none is ever marked as safe."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bidproof.batch import bill
from bidproof.common.text import counted, gist, json_line, shortened
from bidproof.decisions import wording as decision_words
from bidproof.wording import events, numbers, tasks
from bidproof_gateway.certifying.words import lines_of
from bidproof_gateway.console import differences
from bidproof_gateway.console.assets import ROOT, TEMPLATES, asset, frontend_entrypoint
from bidproof_gateway.console.form_words import in_form_words


def url(path: str = "", **query: object) -> str:
    """Ids go in the query: they may be any text, and a browser would resolve `..` in a path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{ROOT}/{path}{'?' if given else ''}{given}"


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    page = _templates.get_template(f"{template}.html").render(values)
    return HTMLResponse(page.encode(errors="replace"), status)


def redirect(path: str = "", **query: object) -> RedirectResponse:
    return RedirectResponse(url(path, **query), 303)


def _moment(at: datetime | float) -> datetime:
    return at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)


_templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(bill=bill, url=url, asset=asset, frontend_entrypoint=frontend_entrypoint)
_templates.globals.update(decision_words=decision_words)
_templates.filters.update(
    cautions=tasks.cautions,
    chance=numbers.chance,
    counted=counted,
    figure=numbers.figure,
    form_words=in_form_words,
    gist=gist,
    headline=events.headline,
    in_full=differences.spelled,
    json_line=json_line,
    lines=lines_of,
    marked=differences.marked,
    moment=_moment,
    note=tasks.note_on,
    number="{:,}".format,
    qualifiers=tasks.qualifiers,
    shortened=shortened,
    spelled=lambda value: shortened(differences.spelled(value), differences.MAX_SHOWN_CHARS),
    stance=events.stance,
    standing=tasks.standing,
    words=lambda name: str(name).replace("_", " "),
)
