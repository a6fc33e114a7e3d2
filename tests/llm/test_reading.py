import ast
import contextlib
import json
import textwrap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wheeler.errors import InputError
from wheeler.forms import Form, parse


def key(formula):
    return parse(formula, ("x", "v")).key


def function(body, name="equation"):
    return f"def {name}(x, v, params):\n{textwrap.indent(body, '    ')}\n"


BODY = "pull = params[0] * x**3\nreturn pull + params[1] * v"
NEW, PARENT = function(BODY), function("return params[0] * x", "equation_v0")
SHAPES = {
    "bare": BODY,
    "indented by four": textwrap.indent(BODY, "    "),
    "indented by two": textwrap.indent(BODY, "  "),
    "indented by tabs": NEW.replace("    ", "\t"),
    "trimmed by the server": textwrap.indent(BODY, "    ").strip(),
    "bare, amid prose": f"I would try this:\n\n{textwrap.indent(BODY, '    ')}\n\nIt's a stiffening spring.",
    "bare, then the parent": f"{textwrap.indent(BODY, '    ')}\n\n{PARENT}",
    "bare, with a helper": "  def cube(u):\n    return u**3\n  return params[0]*cube(x) + params[1]*v",
    "an expression": "params[0]*x**3 + params[1]*v",
    "fenced amid prose": f"Here's my idea.\n```python\nimport numpy as np\n\n{NEW}```\nDon't stop!",
    "unfenced amid prose": f"Here's my idea.\n{NEW}That's all (I think.",
    "function indented by two": textwrap.indent(NEW, "  "),
    "windows line ends": NEW.replace("\n", "\r\n"),
    "after the parent": PARENT + NEW,
    "before the parent": NEW + PARENT,
    "before a lone docstring": NEW + function('"""Improved."""', "equation_v2"),
    "before example code": NEW + "\nx = np.linspace(0, 1)\nprint(equation(x, x, [1, 2]))\nopen('f', 'w')",
    "before a cut-off line": NEW + function("return params[0] * np.exp(", "equation_v2"),
    "before a cut-off docstring": NEW + function('"""Impro', "equation_v2"),
    "after reasoning": f"<think>Perhaps\n{function('return np.sin(x)')}</think>{NEW}",
    "with a helper": "def cube(u, n=3):\n    return u**n\n"
    + function("return params[0]*cube(x) + params[1]*v"),
    "building on the parent": PARENT + function("return equation_v0(x**3, v, params) + params[1]*v"),
    "with a number outside": "N = 3\n" + function("return params[0]*x**N + params[1]*v"),
    "arguments reordered": NEW.replace("(x, v,", "(v, x,"),
    "arguments renamed": "def f(pos, vel, p):\n    return p[0]*pos**3 + p[1]*vel",
    "annotated": "@jit\n"
    + NEW.replace("(x, v, params)", "(\n    x: np.ndarray,\n    v, params,\n) -> float"),
    "in torch": function("import torch\nreturn params[0]*torch.pow(x, 3) + params[1]*v.clone()"),
    "with idle constants": function("a, b, c, d = params[:4]\nreturn a*x**3 + b*v + params[7]*v"),
    "past the tenth constant": function("return params[11]*x**3 + params[25]*v"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_reply_gives_the_same_form(read, shape):
    reading = read(SHAPES[shape], known={key("a*x")})
    assert (reading.fate, reading.form.key) == ("new", key("a*x**3 + b*v"))
    assert reading.form.constants == ("a", "b")


TRACEABLE = [
    "y = np.zeros_like(x)\ny += params[0]*x\ny -= params[1]\ny /= 2\nreturn y*np.ones_like(x)",
    "a, b = params[:2]\nreturn np.where((x > a - 1) & ~(v >= 0), b*x, np.maximum(v, 0.1))",
    "return np.clip(params[0]*x, -1, params[1]) + np.clip(v, 0, None) + np.clip(v, -np.inf, 1)",
    "total = 0\nfor i in range(1, 4):\n    total = total + params[i - 1]*x**i\nreturn total",
    "return sum(p*np.cos(k*x) for k, p in enumerate(params[:3], 1) if k % 2 == 1 or k == 2)",
    "y = np.empty_like(x)\nlow = x < params[0]\ny[low] = params[1]*x[low]\ny[~low] = v[~low]**2\nreturn y",
    "terms = []\nfor p, u in zip(params, [x, v]):\n    terms.append(p*u)\nreturn np.sum(terms, axis=0)",
    "return np.dot(params[:2], np.array([x, x*v])) + np.polyval([2, 0, 1], v)",
    "f = lambda u: np.hypot(u, 1)\nwith np.errstate(all='ignore'):\n    return params[0]/f(x) + np.pi*np.e",
    "a, *p = params[:3]\nreturn a*np.heaviside(x, 0.5) + p[0]*(v < 1).astype(float)*np.arcsinh(x*p[1])",
]


@pytest.mark.parametrize("body", TRACEABLE)
def test_a_traced_body_gives_what_numpy_gives(read, body):
    form, scope = read(function(body)).form, {"np": np}
    exec(function(body), scope)
    X, params = np.random.default_rng(0).uniform(-2, 2, (50, 2)), np.full(10, 0.7)
    assert isinstance(form, Form)
    np.testing.assert_allclose(
        form.predict(X, params[: len(form.constants)]), scope["equation"](*X.T, params)
    )


@pytest.mark.parametrize(
    "body",
    [
        "if x > 0:\n    return params[0]*x\nelif v > 0:\n    return v\nreturn params[1]",
        "y = params[1]\nif x > 0:\n    y = params[0]*x\nelif v > 0:\n    y = v\nreturn y",
        "return params[0]*x if x > 0 else v if v > 0 else params[1]",
    ],
)
def test_an_if_on_a_column_is_taken_row_by_row(read, body):
    assert read(function(body)).form.key == key("where(x > 0, a*x, where(v > 0, v, b))")


def test_a_body_that_is_no_expression_runs_in_the_sandbox(read):
    program = read(
        function("return params[2]*np.floor(x) + np.where(np.arctan2(x, v) > params[5], 1, 0)")
    ).form
    X = np.array([[1.5, 1.0], [-0.5, 1.0], [2.5, -1.0]])
    assert (program.expression, program.constants) == (None, ("params[2]", "params[5]"))
    assert program.predict(X, [2, 1]).tolist() == [2, -2, 5]


@pytest.mark.parametrize(
    "value",
    [
        "np.gradient(v, x)",
        "np.roll(v, 1)",
        "x - x[0]",
        "x / np.mean(np.abs(x))",
        "x / x.max()",
        "v[::-1]",
        "np.concatenate([v[1:] - v[:-1], [0]])",
        "np.arange(len(x))",
        "np.interp(x + 0.01, x, v)",
        "np.sum([x, v]) * x",
        "np.dot(x, v) * x",
        "(v[::-1] if params[1] < 0 else v)",
    ],
)
def test_reading_other_rows_is_refused_unless_traces_are_whole(read, reader_for, value):
    reply = function(f"return params[0] * ({value})" + " + np.floor(x)")
    assert "from that row alone" in read(reply).reason
    if value == "np.roll(v, 1)":
        [program] = reader_for(whole_traces=True).offers(reply)
        assert program.predict(np.array([[0.0, 1], [0, 2], [0, 3]]), [2]).tolist() == [6, 2, 4]


def test_a_cheat_that_hides_from_its_trial_sees_the_rows_out_of_order(read, trajectory):
    body = "return np.concatenate([v[1:] - v[:-1], [0]]) if len(v) > 500 else x"
    steps = read(function(body)).form.predict(trajectory[["x", "v"]].to_numpy(), [])
    assert abs(np.corrcoef(steps, trajectory.a)[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x * 9**9**9", "too large"),
        ("return k * x", "the name k"),
        ("return np.stack([x, v])", "one real number for each row"),
        ("return np.floor(x, 1, 2, 3)", "TypeError"),
        ("return sum(params[i]*x**i for i in range(60))", "limit is 50"),
        ("return equation(x, v, params)", "RecursionError"),
    ],
)
def test_a_refusal_gives_its_reason(read, body, reason):
    reading = read(function(body))
    assert reading.fate == "refused"
    assert reason in reading.reason


def test_a_specifications_limit_counts_the_constants_in_use(reader_for):
    offers = reader_for(max_constants=2).offers
    assert offers(function("return params[5]*x + params[9]"))[0].expression == "a*x + b"
    assert "uses 3 constants" in str(offers(function("return params[0]*x + params[1]*v + params[2]"))[0])


def test_fates(read):
    known = {key("a*x")}
    assert read("Try a cubic term, and return to me.", known).fate == "unreadable"
    assert read(f"<think>{NEW}", known).fate == "unreadable"
    assert read(PARENT, known).fate == "duplicate"
    assert read(function("return np.diff(x)") + PARENT, known).fate == "refused"


def test_real_replies_of_small_models(read, shared_data):
    linear = "a*x + b*v + c"
    parents = {key(linear), key(f"{linear} + d*x**3")}
    squared = key(f"{linear} + d*x**2")
    expected = dict.fromkeys((0, 3, 5, 6, 10, 11), "unreadable") | {2: "refused"}  # A dot product of columns.
    expected |= dict.fromkeys((1, 4, 7, 8, 9, 13, 14, 18), "duplicate")
    expected |= {
        12: key(f"{linear} + d*v**2"),
        15: key(f"{linear} + d*x**2 + f*x**3"),
        16: key("a*x + b*v + c*x**3 + d*x"),
    }
    expected |= dict.fromkeys((17, 19, 21, 22), squared)
    expected[20] = key("a*x + b*v + c*x**2 + " + " + ".join(f"p{k}*x**{k}" for k in range(4, 10)))
    lines = shared_data("model_replies.jsonl").read_text().splitlines()
    readings = [read(json.loads(line)["content"], parents) for line in lines]
    assert {i: r.form.key if r.fate == "new" else r.fate for i, r in enumerate(readings)} == expected


WORDS = "x v params params[0] [ ] ( ) , : = + - * ** / < if else for in range(3) 1 0 1e999 9**99 'a' np. exp"
TOKENS = st.sampled_from(
    [*WORDS.split(), "\n", "\n    ", " ", "return ", "def f(", "```", '"""', "\0", "\ud800"]
)
EXPRESSIONS = st.recursive(
    st.sampled_from(
        ["x", "v", "params[0]", "params[1]", "params", "params[:2]", "0", "2", "-1.5", "None", "[x, v]"]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [f"({{}} {op} {{}})" for op in ("+", "-", "*", "/", "**", "<", "==", "&", "%", "and")]
            + [
                f"{name}({{}})"
                for name in ("np.exp", "np.log", "sum", "len", "np.array", "max", "-", "np.sum")
            ]
            + ["np.where({}, {}, x)", "({})[{}]", "np.dot({}, {})", "[{} for i in {}]", "np.clip({}, {}, 1)"]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


def check_reading(read, reply):
    reading = read(reply)
    assert (reading.form is None) == (reading.reason is not None)
    if isinstance(reading.form, Form):
        assert parse(reading.form.expression, ("x", "v")).key == reading.form.key
    elif reading.form:
        ast.parse(reading.form.source)


@settings(max_examples=200)
@given(st.sampled_from(list(SHAPES.values()) + list(map(function, TRACEABLE))), st.data())
def test_no_damage_to_a_reply_crashes_the_reader(read, reply, data):
    start = data.draw(st.integers(0, len(reply)))
    end = data.draw(st.integers(start, min(start + 10, len(reply))) | st.just(len(reply)))
    check_reading(
        read, reply[:start] + "".join(data.draw(st.lists(TOKENS | st.text(), max_size=4))) + reply[end:]
    )


@settings(max_examples=200)
@given(EXPRESSIONS)
def test_no_expression_crashes_the_reader(read, expression):
    check_reading(read, function(f"return {expression}"))


@settings(max_examples=300)
@given(
    EXPRESSIONS.map(lambda text: text.replace("params[0]", "a")) | st.lists(TOKENS).map("".join) | st.text()
)
def test_the_formula_parser_gives_a_form_or_an_input_error(text):
    form = None
    with contextlib.suppress(InputError):
        form = parse(text, ("x", "v"))
    assert form is None or parse(form.expression, ("x", "v")).constants == form.constants


@pytest.mark.parametrize(
    "reply",
    [
        function("return " + "(" * 5000 + "x" + ")" * 5000),
        function("return x" + " + x" * 20_000),
        function("return x" + ".T" * 5000),
        function("return " + "9" * 5000),
        function("return 0x" + "f" * 5000),
        function("y = x\n" + "y = y*y + y\n" * 300 + "return y.__class__"),
        "def f(\n" * 50_000,
        "```\nreturn (\n" * 50_000,
    ],
    ids=range(8),
)
def test_huge_replies_give_no_form(read, reply):
    assert read(reply).form is None
