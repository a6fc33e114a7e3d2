"""What a form is: its operators, graph, text and canonical shape."""

from wheeler.forms.canonical import canonical, shape_key, simplify
from wheeler.forms.form import AnyForm, Array, Form, constant_names
from wheeler.forms.graph import Node, evaluate
from wheeler.forms.operators import OPERATORS
from wheeler.forms.parser import parse
from wheeler.forms.printing import to_text

__all__ = [
    "OPERATORS",
    "AnyForm",
    "Array",
    "Form",
    "Node",
    "canonical",
    "constant_names",
    "evaluate",
    "parse",
    "shape_key",
    "simplify",
    "to_text",
]
