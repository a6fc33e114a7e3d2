"""Every piece of a list, tried in every slot of some hosts. They race on a few rows, and few are built."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.fitting.effort import GLANCE, Effort
from wheeler.fitting.problem import Pass
from wheeler.fitting.rows import Rows
from wheeler.fitting.splicing import Spliced, stacked
from wheeler.fitting.tape import SLOT
from wheeler.forms import Array, Form, Node
from wheeler.forms.graph import complexity, input_names, substitute
from wheeler.models.sample import Indices
from wheeler.proposers.proposal import Proposal, Values, derived
from wheeler.proposers.protocol import Context
from wheeler.proposers.workbench import Workbench, dominated_by


class Host(NamedTuple):
    """A graph with the input `SLOT` in it, the constants that are known, and the pieces to put there."""

    graph: Node
    values: Values  # For every group.
    pieces: tuple[Node, ...]


class _Heat(NamedTuple):
    """One host's runners, with the constants that each has reached in each of the workbench's groups."""

    spliced: Spliced
    theta: Array
    sizes: Array


def grafted(hosts: Iterable[Host], island: int | None, context: Context) -> list[Proposal]:
    """The best few of their size. Only the first few hosts that are new are taken."""
    bench = context.space.tool(Workbench)
    heats = list(_heats(hosts, bench, context))
    if not heats:
        return []
    runners = np.array([(h, index) for h, heat in enumerate(heats) for index in range(len(heat.sizes))])
    sizes, (rows, order, _) = np.concatenate([heat.sizes for heat in heats]), Rows.of(bench.sample).ranked
    first = min(math.ceil(tuning.RACE_ROWS / rows.sizes.mean()), len(rows))
    effort = replace(GLANCE, seed=context.seed, forbid_poles=bench.forbids_poles)
    for some, most_rows, kept in (
        (slice(first), tuning.RACE_ROWS_EACH, math.ceil(tuning.RACE_SHARE * len(runners))),
        (slice(None), 256, tuning.RACE_WINNERS),
    ):
        nats = _race(heats, runners, rows[some], order[some], most_rows, effort)
        nats -= tuning.NATS_PER_COMPLEXITY * sizes * len(order[some]) / len(order)
        best = np.lexsort((-nats, dominated_by(nats, sizes)))
        best = np.sort(best[np.isfinite(nats[best])][:kept])
        runners, sizes = runners[best], sizes[best]
    return [_built(heats[h], index, island, context) for h, index in runners.tolist()]


def _heats(hosts: Iterable[Host], bench: Workbench, context: Context) -> Iterator[_Heat]:
    hosts_left = tuning.HOSTS
    for graph, values, pieces in hosts:
        host = derived(graph, values, bench.inputs, "evolve", None)
        assert isinstance(host.form, Form)
        graph, key = host.form.graph, host.key
        has_room = len(host.form.constants) < min(tuning.PURSUED_CONSTANTS, bench.sizes.max())
        if not (pieces and has_room and SLOT in input_names(graph) and context.is_new(key + pieces[0].shape)):
            continue
        for stack in stacked(pieces, bench.inputs):
            spliced = Spliced(graph, stack, bench.inputs)
            theta = np.full((len(stack.nodes), len(bench.sizes), spliced.size), np.nan)
            for column, name in enumerate(spliced.names):
                if name in host.starts:
                    theta[..., column] = host.starts[name][bench.groups]
            for piece in stack.nodes:
                context.count(key + piece.shape)
            yield _Heat(spliced, theta, host.form.complexity - 1 + np.array([*map(complexity, stack.nodes)]))
        if (hosts_left := hosts_left - 1) == 0:
            return


@np.errstate(all="ignore")
def _race(
    heats: list[_Heat], runners: Indices, rows: Rows, groups: Indices, most_rows: int, effort: Effort
) -> Array:
    """Each runner's log-likelihood in these groups, less the price of its constants."""
    nats, seen = [], np.minimum(rows.sizes, most_rows)
    for h in np.unique(runners[:, 0]):
        (spliced, theta, _), which = heats[h], runners[runners[:, 0] == h, 1]
        places = np.ix_(which, groups)
        unknown = np.isnan(theta[which[0], groups[0], spliced.linear :]).sum()
        work = Pass(
            max(3 * int(unknown) // 2, 1), probes=4, steps=12, rows=most_rows, tolerance=1e-3, drawing=1
        )
        theta[places], losses = spliced.fit(which.tolist(), rows, work, theta[places], effort)
        variances = (losses + 1e-24 * rows.scale) / np.maximum(seen - spliced.size, 0.5)
        nats.append(-0.5 * np.log(variances) @ seen - tuning.NATS_PER_CONSTANT * spliced.size * len(rows))
    return np.nan_to_num(np.concatenate([[], *nats]), nan=-np.inf, neginf=-np.inf)


def _built(heat: _Heat, index: int, island: int | None, context: Context) -> Proposal:
    spliced, space = heat.spliced, context.space
    piece = spliced.pieces[index]
    values = dict(zip([*spliced.names, *piece.constants], space.lent(heat.theta[index]).T, strict=True))
    return derived(substitute(spliced.host, {SLOT: piece}), values, space.inputs, "evolve", island)
