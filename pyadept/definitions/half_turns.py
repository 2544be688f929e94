"""The quarter turn J of backends/cpu/half_turns.py, as an Operation with a derivative."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.backends.cpu.half_turns import quarter_turns
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.operation import Operation
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import plan_square, solve_operation
from pyadept.reference.schur import SLACK


class Turn(NamedTuple):
    """The projector P and the quarter turn J of each matrix, and their changes. All may be zero."""

    plane: Value
    quarter: Value
    plane_change: Value
    quarter_change: Value


def follow_turn(rule: Rule, a: Value, quarter: Value, e: Value) -> Turn:
    """Return how P and J change with `a`, in the direction `e`.

    On its plane A is c·P + s·J. It goes on commuting with J, so A·dJ − dJ·A = J·E − E·J. Solving
    that gives one part of dJ that tilts the plane, and one that is E's shear of the plane over s.
    """
    xp, times = rule.xp, partial(rule.run, MATMUL)

    def pairing(x: Value, y: Value) -> Value:  # half the trace of x·y
        return xp.sum(x * y.mT, axis=(-2, -1), keepdims=True) / 2

    identity, plane = xp.eye(a.shape[-1], dtype=a.dtype), -times(quarter, quarter)
    c = pairing(a, plane)
    scale = xp.where(c < 0, -c, 1.0)  # dividing A and E by this makes c = −1, and changes no dJ
    shifted, e = xp.where(c < 0, a, 0.0) / scale + identity, e / scale
    s = -pairing(shifted, quarter)

    # Off the plane, (A − c − i·s)⁻¹ is real + i·imaginary.
    square = times(shifted, shifted) + s * s * identity + plane
    inverse = rule.run(solve_operation("ignore"), square, identity - plane)
    real, imaginary = times(shifted, inverse), s * inverse
    plane_e, quarter_e = times(plane, e), times(quarter, e)
    tilt = times(plane_e, imaginary) - times(quarter_e, real)
    tilt = tilt + times(times(imaginary, e), plane) - times(times(real, e), quarter)
    plane_change = -times(tilt, quarter) - times(quarter, tilt)

    # A rigid change has no shear but its rounding errors, which must not be divided by s.
    slack = SLACK * float(xp.finfo(a.dtype).eps)
    shear = (times(plane_e, plane) + times(quarter_e, quarter)) / 2
    unit = shear / pairing(xp.abs(e), xp.abs(plane) + xp.abs(quarter))
    is_rigid = pairing(unit, unit) < (slack / 16) ** 2
    shear = shear - xp.where(is_rigid, rule.framework.stop_gradient(shear), 0.0)
    # At a half turn s is 0. The shear's part is then infinite, and is left out.
    sheared = xp.where(s > slack, shear, 0.0) / xp.where(s > slack, s, 1.0)
    return Turn(plane, quarter, plane_change, tilt + sheared)


class TurnRule(Rule):
    """Differentiates J. Only the higher derivatives of roots and logarithms need this."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, *results

    def push_forward(self, *tangents: Value) -> Value:
        return follow_turn(self, *self.cast(*self.saved, *tangents)).quarter_change

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        return [self.push_forward(cotangents[0].mT).mT]


QUARTER_TURNS = Operation(
    "quarter_turns", plan_square, partial(prepare_formula, quarter_turns), derivative=TurnRule
)
