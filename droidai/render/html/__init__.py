"""A run as one HTML file that needs nothing else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files

import jinja2
from markupsafe import Markup

from droidai.judge.overview import best_delegates, common_causes, op_support
from droidai.records.model import ModelSummary
from droidai.render.figures import milliseconds
from droidai.render.html.data import page_data
from droidai.render.screen import escaped
from droidai.render.story import Story
from droidai.render.words import OUTCOMES, STATUS_WORDS, change_text, device_label, ordered_changes

_SCRIPTS = ("dom.js", "graph.js", "latency.js", "detail.js", "matrix.js")


def html_report(story: Story, models: Mapping[str, ModelSummary]) -> str:
    script, style = "\n".join(map(_asset, _SCRIPTS)), _asset("report.css")
    best = {} if story.cells else best_delegates(story.results)
    support = op_support(story.results, story.cells)
    environment = jinja2.Environment(
        autoescape=True, finalize=_as_text, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"ms": milliseconds, "phone": device_label, "told": change_text}
    return environment.from_string(_asset("report.html")).render(
        story=story,
        outcome=OUTCOMES[story.exit_code],
        tally=Counter(result.status for result in story.results),
        words=STATUS_WORDS,
        changes=ordered_changes(story.changes),
        causes=common_causes(story.results),
        best=best,
        best_models=dict.fromkeys(model for model, _ in best),
        best_socs=sorted({soc for _, soc in best}),
        support=dict(sorted(support.items())),
        op_types=sorted({op for column in support.values() for op in column}),
        # No "<" is left, so that nothing in it can end its element.
        data=Markup(page_data(story, models).replace("<", "\\u003c")),
        script=Markup(script),
        style=Markup(style),
        script_hash=_digest(script),
        style_hash=_digest(style),
    )


def _as_text(value: object) -> object:
    return escaped(value) if type(value) is str else value


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
