import ast
import keyword

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wheeler.data.names import RESERVED, find, symbols_for
from wheeler.errors import InputError


@pytest.mark.parametrize(
    "expected",
    [
        {"Time (h)": "Time", "body mass [kg]": "body_mass", "λ": "λ", "(%)": "column", "2θ": "x_2θ"},
        {"Time (h)": "Time_h", "Time": "Time"},
        {"T (K)": "T_K", "T (°C)": "T_C", "[S]": "S"},
        {"lambda": "lambda_", "exp": "exp__2", "exp_": "exp_", "params": "params_"},
        {"\u00b5": "\u03bc", "m²": "m2", "時間（秒）": "時間"},
    ],
)
def test_symbols(expected):
    assert symbols_for(expected) == expected


def test_reserved_names_stay_as_stored_runs_know_them():
    """One more or one fewer would change a column's symbol, and the logged formulas would not find it."""
    functions = "exp log log10 log2 log1p expm1 sqrt cbrt sin cos tan sinh cosh tanh arctan abs sign"
    others = "minimum maximum where pi eml np params __debug__"
    assert RESERVED - set(keyword.kwlist) == {*functions.split(), *others.split()}


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.text(max_size=5) | st.text("xµμ _(²)", max_size=3) | st.sampled_from(sorted(RESERVED)), unique=True
    )
)
def test_any_names_get_distinct_symbols_that_python_reads_back(columns):
    symbols = symbols_for(columns)
    assert len(set(symbols.values())) == len(columns)
    for column, symbol in symbols.items():
        assert ast.parse(symbol, mode="eval").body.id == symbol and symbol not in RESERVED
        assert find(symbol, symbols) == find(column, symbols) == column


def test_find():
    symbols = symbols_for(["Time (h)", "conc", "Ab", "AB"])
    assert [find(name, symbols) for name in ("time(H)", "time", " CONC", "AB")] == [
        "Time (h)",
        "Time (h)",
        "conc",
        "AB",
    ]
    with pytest.raises(InputError, match="Did you mean 'conc'"):
        find("cnoc", symbols)
    with pytest.raises(InputError, match="'Ab' or 'AB'"):
        find("ab", symbols)
