"""Any form that parses can be printed, logged, reopened, exported and predicted from, to the same values."""

import html
import re
import xml.etree.ElementTree as ET

import msgspec
import numpy as np
import pytest
import scipy.special
import sympy
from formulas import formulas
from hypothesis import assume, example, given, settings

import wheeler
from wheeler.data.schema import Schema
from wheeler.forms import evaluate, parse
from wheeler.forms.graph import walk
from wheeler.forms.operators import FUNCTIONS
from wheeler.inference.curves import form_of
from wheeler.reports.code import to_python, to_sympy
from wheeler.reports.typeset import LATEX, MATHML
from wheeler.runs.lines import read_submission
from wheeler.runs.submission import Submission

# Names that mean something else to NumPy, SymPy, Python or the exported module.
INPUTS = {"x": [0.31, 0.93, 1.77], "inf": [2.13, 0.47, 1.19], "group": [1.51, 0.67, 0.23]}
CONSTANTS = {"a": 1.31, "b": 0.73, "E": -0.41, "gamma": 1.9, "law": 0.57, "np": 2.3, "K_m": 1.1, "add": 0.37}
LEAVES = (*INPUTS, *CONSTANTS, "1", "2", "0.5", "3e-05", "pi", "(x < a)", "(inf >= 1)")
X, COLUMNS = np.transpose(list(INPUTS.values())), Schema("y", "y", {name: name for name in INPUTS}, (), None)

# What typeset mathematics is read back with.
MATHEMATICS = vars(np) | {
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "Gamma": scipy.special.gamma,
    "Γ": scipy.special.gamma,
    "J_0": scipy.special.j0,
    "J_1": scipy.special.j1,
    "W": lambda x: scipy.special.lambertw(x).real,
    "voigt": scipy.special.voigt_profile,
    "ln": np.log,
    "log_2": np.log2,
    "log_10": np.log10,
    "sgn": np.sign,
    "min": np.minimum,
    "max": np.maximum,
    "frac": np.divide,
    "cases": lambda yes, condition, no: np.where(condition, yes, no),
}
FROM_LATEX = {
    r"\\?(log|J)_\{(\d+)\}": r"\1_\2",
    r"\\operatorname\{(\w+)\}": r"\1",
    r"\\sqrt\[3\]": "cbrt",
    r"\\begin\{cases\}": "cases(",
    r"& \\text\{if \}|\\\\|\}\{": ",",
    r"& \\text\{otherwise\} \\end\{cases\}|\\right.|\}": ")",
    r"\\left\|": "abs(",
    r"\\left\(|\{": "(",
    r"\\,|\\cdot|\\times": "*",
    r"\\le": "<=",
    r"\^": "**",
    r"\\": "",
}
FROM_MATHML = {
    "mfrac": "frac({}, {})",
    "msup": "({})**({})",
    "msub": "{}_{}",
    "msqrt": "sqrt({})",
    "mroot": "cbrt({})",
    "mspace": "*",
    "mtable": "cases({}, {})",
}


def from_latex(text):
    for pattern, replacement in FROM_LATEX.items():
        text = re.sub(pattern, replacement, text)
    return text


def from_mathml(element):
    parts = [from_mathml(child) for child in element]
    if element.tag in FROM_MATHML:
        return FROM_MATHML[element.tag].format(*parts)
    if element.tag == "mtr":
        return ", ".join(filter(None, parts))
    if parts[:1] == ["|"]:
        return f"abs({parts[1]})"
    words = {"−": "-", "·": "*", "×": "*", "≤": "<=", "π": "pi", "{": "", "if\xa0": "", "otherwise": ""}
    return "".join(parts) or words.get(element.text, element.text)


def typeset_values(notation, graph, values):
    """Each name is replaced by a plain one, and the rest is read as a person would read it."""
    text, scope = notation.formula(graph), dict(MATHEMATICS)
    for index, (name, value) in enumerate(values.items()):
        plain = f"v{index}" if notation is LATEX else f"<mi>v{index}</mi>"
        text = re.sub(rf"(?<![\w\\]){re.escape(notation.name(name))}(?!\w)", plain, text)
        scope[f"v{index}"] = np.array(value)
    text = from_latex(text) if notation is LATEX else from_mathml(ET.fromstring(text))
    return eval(re.sub(r"(?<![\w.])[\d.]+", r"float64(\g<0>)", text), scope)


def module_of(source):
    names = {}
    exec(source, names)
    return names


def logged_and_reopened(form, theta):
    fitted = Submission(
        expression=form.expression,
        constants=form.constants,
        complexity=form.complexity,
        labels=("g",),
        rows=np.array([len(X)]),
        scores=np.ones(1),
        losses=np.ones(1),
        theta=theta,
        errors=theta,
    )
    return read_submission(msgspec.json.encode(fitted.to_dict()))


@settings(max_examples=250)
# SymPy's Voigt profile divides by the Gaussian width, so that function is tried only where it is positive.
@given(formulas([name for name in FUNCTIONS if name != "voigt"], LEAVES))
@example("np*voigt(x - law, a, b)")
@example("a/(b*(E - law))*(exp(-law*x) - exp(-E*x))*np/K_m")
@example("a*2**where(x < 1, -1, 70) + log(10**20*10)")
@example("2*pi*x/(2*pi)**a - 6.283185307179586**b")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_output_has_the_values_of_the_formula(text):
    try:
        form = parse(text, list(INPUTS))
    except wheeler.InputError:
        assume(False)
    theta = np.array([[CONSTANTS[name] for name in form.constants]])
    expected = form.predict(X, theta[0])
    values = INPUTS | CONSTANTS

    fitted = logged_and_reopened(form, theta)
    reopened = form_of(fitted, COLUMNS)
    assert tuple(dict.fromkeys(reopened.graph.constants)) == form.constants or re.search("[<>]", text)
    used = [name for name in INPUTS if re.search(rf"\b{name}\b", text)] or INPUTS
    symbolic = to_sympy(reopened)
    outputs = {
        "predict": reopened.predict(X, np.tile(fitted.theta, (len(X), 1))),
        "Python": module_of(to_python([fitted], COLUMNS))["predict"](*[INPUTS[name] for name in used]),
    }
    # Where a part is not a real number, NumPy, SymPy and a reader each have their own conventions.
    if is_real_throughout(form, theta[0]):
        outputs["LaTeX"] = typeset_values(LATEX, reopened.graph, values)
        outputs["MathML"] = typeset_values(MATHML, reopened.graph, values)
        rows = [CONSTANTS | dict(zip(INPUTS, row, strict=True)) for row in X]
        points = [{sympy.Symbol(name): sympy.Float(value) for name, value in row.items()} for row in rows]
        outputs["SymPy"] = [float(symbolic.xreplace(point)) for point in points]
    for output, found in outputs.items():
        np.testing.assert_allclose(found + np.zeros(len(X)), expected, rtol=1e-6, atol=1e-9, err_msg=output)


def is_real_throughout(form, theta):
    values = dict(zip(form.inputs, X.T, strict=True)) | dict(zip(form.constants, theta, strict=True))
    return all(np.isfinite(evaluate(node, values)).all() for node in walk(form.graph))


@pytest.mark.parametrize(
    "text",
    [
        "x*ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))",
        "np + (x > law)*gamma + where(E*x >= predict*inf, min, 1)",
        "1/N*S*inf",
    ],
)
def test_a_run_gives_its_winner_to_every_output(text, grouped, tmp_path):
    form = parse(text, ["x", "inf"])
    spans = {name: (1 + index / 2, 1.2 + index / 2) for index, name in enumerate(form.constants)}
    table = grouped(text, {"x": (0.1, 3), "inf": (0.1, 3)}, spans, groups=2, rows=60)
    options = {"target": "y", "group_by": "group", "jobs": 1, "out": tmp_path / "run"}
    wheeler.search(table, form=[text], proposers="none", max_forms=5, **options)

    result, rows = wheeler.best(tmp_path / "run"), table[table.group == "g1"]
    assert result.expression == form.expression
    constants = result.to_dict()["winner"]["groups"]["g1"]["constants"]
    expected = pytest.approx(eval(text, vars(np).copy(), constants | dict(rows)).to_numpy())
    used = [name for name in form.inputs if name in text]
    assert wheeler.predict(tmp_path / "run", rows).to_numpy() == expected
    assert module_of(result.to_python())["predict"](*(rows[name] for name in used), "g1") == expected
    assert sympy.lambdify(sympy.symbols(used), result.to_sympy("g1"))(*rows[used].to_numpy().T) == expected
    assert LATEX.formula(form.graph) in result.to_latex()
    # The page folds a long formula, which moves its tags and keeps its symbols.
    symbols, page = (
        html.unescape(re.sub("<[^>]*>", "", each))
        for each in (MATHML.formula(form.graph), result._repr_html_())
    )
    assert symbols in page
