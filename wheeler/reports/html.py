"""A write-up as HTML: a fragment for a notebook, or a page that needs no network and no scripts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from markupsafe import Markup, escape

from wheeler.errors import InputError
from wheeler.forms import parse
from wheeler.reports import folding
from wheeler.reports.blocks import Formula, Section, printable
from wheeler.reports.standing import STANDING, TWO_LAWS
from wheeler.reports.typeset import MATHML
from wheeler.reports.verdict import FRONT, LENIENT, STRICT

# The sections of the page in order, each with the figures that open it.
_LAYOUT: dict[str, tuple[str, ...]] = {
    "Forms": (),
    "Comparison": ("forms",),
    "Nested forms": (),
    "Conclusion": (),
    TWO_LAWS: ("two-laws",),
    "Law": (),
    STANDING: (),
    "Contested": (),
    STRICT: (),
    LENIENT: (),
    "Groups at stake": ("at-stake",),
    "Fit": ("curves", "slices", "phase", "rates", "raster"),
    "Population": (),
    "Covariates": ("covariates",),
    "Constants": ("constants",),
    "Differences between groups": (),
    "Failed groups": (),
    "Poorly fitted groups": (),
    "Groups that no form can use": (),
    "Residuals": ("residuals",),
    "Held-out groups": ("held-out",),
    "Test errors": (),
    "Rivals": ("rivals",),
    FRONT: ("front",),
    "Forms against groups": ("map",),
}
_LONGEST_TYPESET = 400  # Characters. A longer formula reads better as text.


def to_fragment(sections: Sequence[Section]) -> str:
    return _TEMPLATES.get_template("notebook.html").render(sections=sections)


def to_page(title: str, subtitle: str, sections: Sequence[Section], plates: Mapping[str, Any]) -> str:
    """`plates` has the figures by name, each as an `Inset`."""
    blocks = {section.title: section.blocks for section in sections}
    parts = [
        (name, [plates[figure] for figure in _LAYOUT.get(name, ()) if figure in plates], blocks.get(name, ()))
        for name in _LAYOUT | blocks
    ]
    parts = [part for part in parts if part[1] or part[2]]
    return _TEMPLATES.get_template("page.html").render(title=title, subtitle=subtitle, parts=parts)


def _mathml(formula: Formula) -> folding.Pieces | None:
    if len(formula.expression) > _LONGEST_TYPESET:
        return None
    if formula.expression.endswith("(0)") and formula.expression.removesuffix("(0)").isidentifier():
        return folding.Pieces.of(MATHML.name(formula.expression))
    try:
        return folding.Pieces.of(MATHML.formula(parse(formula.expression).graph, formula.target))
    except InputError:
        return None


def _number(text: str) -> Markup:
    """A number with a minus sign for each hyphen, and with its power of ten raised."""
    raised = re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r"×10<sup>\1\2</sup>", str(escape(printable(text))))
    return Markup(raised.replace("-", "−"))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("wheeler.reports"),
    autoescape=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"kind": lambda block: type(block).__name__, "mathml": _mathml, "number": _number}
_TEMPLATES.filters |= {
    each.__name__: each for each in (folding.parts_of, folding.fits_phone, folding.error_width)
}
