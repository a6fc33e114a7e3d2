"""Random formulas for property tests."""

from hypothesis import strategies as st

from wheeler.forms import OPERATORS
from wheeler.forms.operators import FUNCTIONS

SMOOTH = ("exp", "sin", "cos", "tanh", "log", "sqrt", "arctan")


def formulas(functions=FUNCTIONS, leaves=("x", "z", "a", "b", "c", "1", "2", "0.5")):
    def extend(parts):
        calls = st.sampled_from(functions).flatmap(
            lambda name: st.tuples(*[parts] * OPERATORS[name].arity).map(
                lambda args: f"{name}({', '.join(args)})"
            )
        )
        return st.one_of(
            st.tuples(parts, st.sampled_from("+-*/"), parts).map(lambda each: "({} {} {})".format(*each)),
            st.tuples(parts, st.sampled_from(["2", "3", "-1", "0.5", "-2.5", "b"])).map(
                lambda each: "({})**{}".format(*each)
            ),
            parts.map("(-{})".format),
            calls,
        )

    return st.recursive(st.sampled_from(leaves), extend, max_leaves=8)
