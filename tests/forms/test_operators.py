"""Each row of the operator table against its derivatives, SymPy and its kernel."""

import numpy as np
import pytest
import sympy

import wheeler
from wheeler.fitting.tape import OPCODES
from wheeler.forms import OPERATORS, operators, parse
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.operators import NUMPY, Operator
from wheeler.reports.typeset import LATEX


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("point", [(0.3, 0.7, 0.2), (0.8, 0.4, 0.6)])
def test_a_row_agrees_with_itself(name, point):
    operator, function = OPERATORS[name], NUMPY[name]
    args = np.array(point[: operator.arity])
    result = function(*args)
    assert float(operator.exactly(sympy, *map(sympy.Float, args))) == pytest.approx(result)
    for derivative, step in zip(operator.derivatives, 1e-6 * np.eye(operator.arity), strict=True):
        difference = (function(*args + step) - function(*args - step)) / 2e-6
        assert float(derivative(result, *args)) == pytest.approx(difference, abs=1e-8)
    if operator.parity:
        assert function(*-args) == (result if operator.parity == "even" else -result)


def test_an_operator_without_a_kernel_case_is_an_error(monkeypatch, grouped):
    table = grouped("a*sinh(x)", {"x": (0, 1)}, {"a": (1, 2)}, groups=1)
    monkeypatch.setitem(OPCODES, "sinh", len(OPCODES))
    with pytest.raises(NotImplementedError, match="no case"):
        wheeler.fit(table, "a*sinh(x)", target="y", inputs=["x"], jobs=1)


def test_one_row_is_enough_for_a_function_from_scipy(monkeypatch):
    slope = [lambda y, x: 2 / np.sqrt(np.pi) * np.exp(-x * x)]
    row = Operator("error", 4, slope, source="scipy.special.erf", notation="erf", reserved=False)
    monkeypatch.setitem(OPERATORS, "error", row)
    monkeypatch.setattr("wheeler.forms.parser.FUNCTIONS", (*operators.FUNCTIONS, "error"))
    form, X = parse("error(error*x)", ["x"]), np.array([[0.5]])
    assert form.predict(X, [2]) == pytest.approx(0.8427007929)
    assert jacobian_at(form, X, np.array([[2.0]])) == pytest.approx(1 / np.e / np.sqrt(np.pi))
    assert LATEX.formula(form.graph).startswith(r"\operatorname{erf}")
