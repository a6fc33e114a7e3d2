"""What a form is: its operators, graph, text and canonical shape."""

from wheeler.forms.canonical import canonical as canonical
from wheeler.forms.canonical import shape_key as shape_key
from wheeler.forms.canonical import simplify as simplify
from wheeler.forms.form import AnyForm as AnyForm
from wheeler.forms.form import Array as Array
from wheeler.forms.form import Form as Form
from wheeler.forms.form import constant_names as constant_names
from wheeler.forms.graph import Node as Node
from wheeler.forms.graph import evaluate as evaluate
from wheeler.forms.operators import OPERATORS as OPERATORS
from wheeler.forms.parser import parse as parse
from wheeler.forms.printing import to_text as to_text
