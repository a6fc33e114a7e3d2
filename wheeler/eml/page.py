"""The experiment as a Streamlit page. `wheeler eml app` serves it."""

import pandas as pd
import streamlit as st

from wheeler.eml import experiment, plots, protocol
from wheeler.eml.results import Sweep, TrainingRun
from wheeler.errors import InputError

SINGLE, SWEEP = "Single run", "Sweep"
_SWEPT = f"{len(protocol.SEEDS)} seeds at each depth from {protocol.DEPTHS[0]} to {protocol.DEPTHS[-1]}"
_LONG_TREE = 300  # Characters. A longer one scrolls in a box.


def main() -> None:
    st.set_page_config(page_title="EML trees", layout="wide")
    st.title("EML trees by gradient descent")
    st.caption(
        f"Every node is eml(a, b) = exp(a) − ln(b), and every leaf a softmax over x and 1. Adam, with a "
        f"learning rate of {protocol.LEARNING_RATE:g}, fits {protocol.POINTS} points from "
        f"x = {protocol.X_MIN:g} to {protocol.X_MAX:g}. Overflow is not clamped: it is what is measured."
    )
    mode = st.sidebar.radio("Mode", (SINGLE, SWEEP), horizontal=True)
    with st.sidebar.form("settings", border=False):
        target = st.text_input("Target", protocol.TARGETS[0], help="Any formula in x.")
        # The fields have no limits of their own: a form with one field out of range ignores its button,
        # even if that field is disabled. The experiment refuses such a value, and says why.
        depth = st.number_input("Depth", value=protocol.DEPTHS[0], disabled=mode == SWEEP)
        seed = st.number_input("Seed", value=0, disabled=mode == SWEEP)
        iterations = st.number_input("Iterations", value=protocol.ITERATIONS, step=500)
        started = st.form_submit_button("Run", type="primary")

    stage = st.empty()  # It holds one thing at a time, so no old result stands beside a run or a refusal.
    depths = [depth] if mode == SINGLE else protocol.DEPTHS

    def progress(at: int, step: int) -> None:
        stage.progress((depths.index(at) + step / iterations) / len(depths), f"Depth {at}, step {step}")

    if started:
        st.session_state.pop(mode, None)  # A change of mode may cut this run short.
        try:
            if mode == SINGLE:
                st.session_state[mode] = (
                    experiment.train(target, depth, seed, iterations, progress),
                    iterations,
                )
            else:
                st.session_state[mode] = experiment.sweep(target, iterations, progress), iterations
        except InputError as error:
            st.session_state[mode] = str(error), iterations

    with stage.container():
        match st.session_state.get(mode):
            case TrainingRun() as run, steps:
                _show_settings(run.target, f"depth {run.depth}, seed {run.seed}", steps)
                _show_run(run)
            case Sweep() as sweep, steps:
                _show_settings(sweep.target, _SWEPT, steps)
                _show_sweep(sweep)
            case str() as refusal, _:
                st.error("This cannot be run.")
                st.text(refusal)  # It quotes the target, which must not be read as Markdown.
            case _:
                st.info(f"Press Run to train {'one tree' if mode == SINGLE else _SWEPT}.")


def _show_settings(target: str, trees: str, iterations: int) -> None:
    """Head a result with its own settings, since the sidebar may have been changed."""
    st.text(f"Result for {target}: {trees}, {iterations:,} iterations.")


def _show_run(run: TrainingRun) -> None:
    final, snapped = st.columns(2)
    final.metric("Final loss", f"{run.final_loss:.4g}")
    snapped.metric("Loss of the argmax tree", f"{run.snapped_loss:.4g}")
    (st.success if run.success or run.is_exact else st.warning)(run.outcome)
    plot, tree = st.columns([2, 1])
    plot.pyplot(plots.loss_curve(run))
    tree.caption("The argmax tree")
    box = tree.container(height=300, border=False) if len(run.tree) > _LONG_TREE else tree
    box.code(run.tree, language=None, wrap_lines=True)


def _show_sweep(sweep: Sweep) -> None:
    for column, figure in zip(st.columns(3), plots.sweep_figures(sweep).values(), strict=True):
        column.pyplot(figure)
    st.table(pd.DataFrame([depth.row() for depth in sweep.depths]).set_index("Depth"))


if __name__ == "__main__":
    main()
