"""Labels, names and run folders come from anywhere, and must stay text."""

import csv
import io
import json
import shutil
import subprocess

import pytest

import wheeler
from wheeler.errors import InputError

LABELS = [
    "<script>document.title='run'</script></svg><b>",
    r"[$\frac{$ \input{x} 50% & #_^~",
    "'''\"\"\"\nraise SystemExit #{0}",
    "=SUM(A1:A9)",
    "\x1b[2J\x9b31m\u202ered",
]
INPUT, TARGET, GROUP = "x\n1/0 </title><b>$", '@y """ \\end{equation}\x1b[1m', "+g & <i>"


@pytest.fixture(scope="module")
def table(kinetics):
    labels = kinetics.group.map({f"g{index}": label for index, label in enumerate(LABELS)})
    return kinetics.assign(group=labels).rename(columns={"x": INPUT, "y": TARGET, "group": GROUP})


@pytest.fixture(scope="module")
def hostile(search, table):
    return search(table, f"a*`{INPUT}`/(b + `{INPUT}`)", target=TARGET, group_by=[GROUP])


def test_the_terminal_gets_no_escapes(hostile):
    assert str(hostile).replace("\n", "").isprintable()
    assert r"\x1b[2J" in str(hostile)


def test_the_python_holds_labels_as_strings(hostile, table):
    names = {}
    exec(hostile.to_python(), names)
    assert list(names["CONSTANTS"]) == LABELS
    assert names["predict"](table[INPUT], table[GROUP]) == pytest.approx(hostile.predict(table).to_numpy())


def test_a_spreadsheet_gets_no_formulas(cli, hostile, table, tmp_path):
    table.to_parquet(tmp_path / "new.parquet")
    for text in (hostile.to_csv(), cli("predict", hostile.run.path, "new.parquet").stdout):
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert {"'=SUM(A1:A9)", f"'{GROUP}"} <= set(cells)
        assert not any(cell.startswith(("=", "+", "@")) or "\x1b" in cell for cell in cells)
    assert list(hostile.constants.index) == LABELS


def test_a_negative_number_is_no_formula(fit, kinetics):
    assert '\n"-20",' in fit(kinetics.assign(group=-20), "a*x").to_csv()


def test_latex_is_escaped(hostile):
    latex = hostile.to_latex()
    assert r"{[}\$\textbackslash{}frac\{\$ \textbackslash{}input\{x\} 50\% \& \#\_" in latex
    assert latex.count(r"\end{equation}") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_latex_compiles(hostile, fit, kinetics, tmp_path):
    form = "where(x < τ, abs(V_max), cbrt(x)*sign(x))**c1 + 1e-9*log10(x)"
    body = hostile.to_latex() + fit(kinetics.assign(group="µ" + kinetics.group + "β"), form).to_latex()
    preamble = r"\documentclass{article}\usepackage{amsmath}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-800:]


def test_the_page_and_the_notebook_show_markup_as_text(hostile, tmp_path, browser_page):
    for html in (hostile.report(tmp_path / "page.html").read_text(), hostile._repr_html_()):
        browser_page.set_content(html)
        assert browser_page.locator("script, b, i").count() == 0
        assert {LABELS[0], LABELS[1]} <= set(browser_page.locator("td").all_inner_texts())


def edited(found, tmp_path, name, old, new):
    run = shutil.copytree(found.run.path, tmp_path / "run")
    text = (run / name).read_text()
    assert old in text
    (run / name).write_text(text.replace(old, new))
    return wheeler.best(run)


@pytest.mark.parametrize("use", ["to_python", "to_latex", "to_sympy", "predict", "plot"])
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("submissions.jsonl", '"a*x/(b + x)"', "\"__import__('os').getcwd()\""),
        ("submissions.jsonl", '"a*x/(b + x)"', '"a*x/(c + x)"'),
        ("run.json", '"x": "x"', '"x": "x", "z=print()": "x"'),
        ("run.json", '"target_symbol": "y"', '"target_symbol": "y\\nprint()"'),
    ],
)
def test_code_in_a_run_folder_is_refused(found, tmp_path, name, old, new, use):
    with pytest.raises(InputError, match=r"Cannot read the formula|damaged"):
        getattr(edited(found, tmp_path, name, old, new), use)()


def test_a_program_is_shown_and_never_run(found, tmp_path):
    source = "def equation(x, params):\n    raise SystemExit  # <b>"
    new = f'"expression":null,"source":{json.dumps(source)}'
    result = edited(found, tmp_path, "submissions.jsonl", '"expression":"a*x/(b + x)"', new)
    assert "      raise SystemExit  # <b>\n" in str(result)
    assert "    raise SystemExit  # &lt;b&gt;" in result.report().read_text()
    assert len(result.constants) == 5
    for use in (result.predict, result.to_python, result.to_latex):
        with pytest.raises(InputError, match="never runs"):
            use()
