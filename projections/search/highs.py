"""HiGHS proposes prices and a basis for a larger program, in floats. Nothing that it says is trusted."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.search.floats import clipped, reduced
from upheld.projections.search.simplex import Program


class Proposal(NamedTuple):
    feasible: bool
    prices: list[Fraction]
    basic: Array


def is_large(program: Program) -> bool:
    return program.loads.shape[2] > 3 or program.loads.size > 200


def propose(program: Program) -> Proposal | None:
    import highspy

    groups, width, rows = program.loads.shape
    table = np.concatenate([program.gains[:, 1:, None], program.loads[:, 1:]], axis=2).reshape(-1, 1 + rows)
    table, divisors = reduced(table)
    sizes = np.abs(table).max(axis=0, initial=1)
    gains, loads = table[:, 0] / sizes[0], table[:, 1:] / sizes[1:]
    gain_scale, *row_scales = (Fraction(size) * divisor for size, divisor in zip(sizes.tolist(), divisors))
    lows, highs = (
        [clipped(end / scale) for end, scale in zip(ends, row_scales)] for ends in (program.lows, program.highs)
    )
    shared = groups if width > 2 else 0  # With two vertices a group needs no row: a bound on its one column does.
    entries = np.concatenate([loads, np.ones((len(loads), int(width > 2)))], axis=1)
    column, row = np.nonzero(entries)
    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = len(loads), rows + shared
    model.col_cost_ = -gains
    model.col_lower_, model.col_upper_ = np.zeros(len(loads)), np.full(len(loads), np.inf if shared else 1.0)
    model.row_lower_, model.row_upper_ = np.append(lows, np.full(shared, -np.inf)), np.append(highs, np.ones(shared))
    model.a_matrix_.format_ = highspy.MatrixFormat.kColwise
    model.a_matrix_.start_ = np.searchsorted(column, np.arange(len(loads) + 1))
    model.a_matrix_.index_ = np.where(row < rows, row, rows + column // max(1, width - 1))
    model.a_matrix_.value_ = entries[column, row]
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in (("output_flag", False), ("presolve", "off"), ("solver", "simplex")):
        solver.setOptionValue(option, value)
    solver.passModel(model)
    solver.run()
    status, basis = solver.getModelStatus(), solver.getBasis()
    if status == highspy.HighsModelStatus.kOptimal:
        feasible, duals = True, solver.getSolution().row_dual
    elif status == highspy.HighsModelStatus.kInfeasible and (ray := solver.getDualRay())[1]:  # type: ignore[attr-defined]
        feasible, duals = False, ray[2].tolist()
    else:
        return None
    in_basis, at_upper = int(highspy.HighsBasisStatus.kBasic), int(highspy.HighsBasisStatus.kUpper)
    columns, slacks = (np.array(list(map(int, each))) for each in (basis.col_status, basis.row_status))
    if len(columns) != len(loads):
        return None

    def both_ends(statuses: Array) -> Array:
        return np.stack([statuses != at_upper, (statuses == at_upper) | (statuses == in_basis)], axis=1)

    vertices = (
        np.column_stack([slacks[rows:], columns.reshape(groups, -1)]) == in_basis if shared else both_ends(columns)
    )
    prices = [-Fraction(dual) * gain_scale / scale for dual, scale in zip(duals, row_scales)]
    return Proposal(feasible, prices, np.concatenate([vertices.ravel(), both_ends(slacks[:rows]).ravel()]))
