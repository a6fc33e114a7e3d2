"""The experiment as a Streamlit page. `wheeler eml app` serves it."""

import pandas as pd
import streamlit as st

from wheeler.eml import experiment, plots, protocol
from wheeler.eml.results import Sweep, TrainingRun
from wheeler.errors import InputError

SINGLE, SWEEP = "Single run", "Sweep"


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
        depth = st.number_input("Depth", 1, protocol.MAX_DEPTH, protocol.DEPTHS[0], disabled=mode == SWEEP)
        seed = st.number_input("Seed", 0, protocol.MAX_SEED, 0, disabled=mode == SWEEP)
        iterations = st.number_input("Iterations", 1, protocol.MAX_ITERATIONS, protocol.ITERATIONS, step=500)
        started = st.form_submit_button("Run", type="primary")

    status = st.empty()
    depths = [depth] if mode == SINGLE else protocol.DEPTHS

    def progress(at: int, step: int) -> None:
        status.progress((depths.index(at) + step / iterations) / len(depths), f"Depth {at}, step {step}")

    if started:
        try:
            if mode == SINGLE:
                st.session_state[mode] = experiment.train(target, depth, seed, iterations, progress)
            else:
                st.session_state[mode] = experiment.sweep(target, iterations, progress)
        except InputError as error:
            with status.container():
                st.error("This cannot be run.")
                st.text(error)  # It quotes the target, which must not be read as Markdown.
            return
        status.empty()

    match st.session_state.get(mode):
        case TrainingRun() as run:
            _show_run(run)
        case Sweep() as sweep:
            _show_sweep(sweep)
        case _ if mode == SINGLE:
            st.info("Press Run to train one tree.")
        case _:
            seeds = len(protocol.SEEDS)
            st.info(f"Press Run to train {seeds} seeds at each depth from {depths[0]} to {depths[-1]}.")


def _show_run(run: TrainingRun) -> None:
    final, snapped = st.columns(2)
    final.metric("Final loss", f"{run.final_loss:.4g}")
    snapped.metric("Loss of the argmax tree", f"{run.snapped_loss:.4g}")
    (st.success if run.success else st.warning)(run.outcome)
    st.code(run.tree, language=None, wrap_lines=True)
    st.pyplot(plots.loss_curve(run))


def _show_sweep(sweep: Sweep) -> None:
    for column, figure in zip(st.columns(3), plots.sweep_figures(sweep).values(), strict=True):
        column.pyplot(figure)
    st.table(pd.DataFrame([depth.row() for depth in sweep.depths]).set_index("Depth"))


if __name__ == "__main__":
    main()
