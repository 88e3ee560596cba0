"""The steps of an LSTM in one direction, and their gradient.

All the sequences advance together, so that each step is one matrix product. They are sorted longest first,
so those that have not ended are the first few. `units` is a whole number of vectors. Arrays with a row for
each word have both directions side by side, and a kernel gets a pointer to its own half.
"""

import contextlib
from collections.abc import Iterator

from numpy.polynomial import Polynomial

from .code import FLOAT, INTEGER, Code, Integer, Pointer, Value, Variable, compiled
from .precisions import Precision
from .products import write_product

GATES = 4  # input, forget, cell and output, in torch's order


def tanh(x: Value, precision: Precision) -> Value:
    """Lambert's continued fraction as a ratio of polynomials: within 1e-6 for float32, and else 1e-4."""
    terms, limit = (13, 8.5) if precision.per_word == 1 else (7, 4.97)
    # tanh x = x / (1 + x² / (3 + x² / (5 + ...))), folded from the inside.
    above, below = Polynomial([0.0]), Polynomial([1.0])
    for odd in range(2 * terms - 1, 1, -2):
        above, below = below * Polynomial([0.0, 1.0]), below * odd + above
    x = x.at_most(limit).at_least(-limit)
    square = x * x

    def evaluate(polynomial: Polynomial) -> Value:
        *lower, result = (x.like(float(each / below.coef[0])) for each in polynomial.coef)
        for coefficient in reversed(lower):
            result = result.multiply_add(square, coefficient)
        return result

    return x * evaluate(below) / evaluate(below + above)


def _sigmoid(x: Value, precision: Precision) -> Value:
    return tanh(x * 0.5, precision).multiply_add(0.5, 0.5)


def entry(array: Value, index: Value) -> Value:
    """Load one number of an int64 array."""
    return (array + index * 2).load(INTEGER)


def _count_active(code: Code, lengths: Value, sequences: Value, step: Value) -> Value:
    active = Variable(code.integer(0))
    with code.loop(0, sequences) as sequence:
        active.set((entry(lengths, sequence) > step).select(sequence + 1, active.get()))
    return active.get()


@contextlib.contextmanager
def _each_word(code: Code, firsts: Value, active: Value, shift: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over the active sequences, each with the row of its word at this step."""
    with code.loop(0, active) as sequence:
        yield sequence, entry(firsts, sequence) + shift


def write_forward(
    code: Code,
    precision: Precision,
    lengths: Pointer,  # int64 [sequences]
    firsts: Pointer,  # int64 [sequences]: the row that each reads first
    sequences: Integer,
    sign: Integer,  # the way to the next row: 1 or -1
    units: Integer,
    matrix: Pointer,  # from the state to the gates
    scratch: Pointer,  # zeros [6 * sequences * units], then the product's
    gates: Pointer,  # [words, 2, GATES, units]: the inputs' share. With `keep`, they become the activations
    states: Pointer,  # [words, 2, units]: the output
    keep: Integer,  # whether to write what the gradient needs
    cells: Pointer,  # [words, 2, units]
    earlier: Pointer,  # [words, 2, units]: the state before each word
) -> None:
    lanes, size = precision.lanes, sequences * units
    own_states, own_cells, products, rest = (scratch + size * number for number in (0, 1, 2, 2 + GATES))
    with code.loop(0, entry(lengths, code.integer(0))) as step:
        active = _count_active(code, lengths, sequences, step)
        with code.when(step > 0):
            product = compiled(write_product, precision)
            code.call(product, own_states, units, active, matrix, units, units * GATES, products, rest)
        with (
            _each_word(code, firsts, active, step * sign) as (sequence, row),
            code.loop(0, units, lanes) as at,
        ):
            own, word = sequence * units + at, row * units * 2 + at
            given = [gates + (row * (2 * GATES) + gate) * units + at for gate in range(GATES)]
            added = [products + (sequence * GATES + gate) * units + at for gate in range(GATES)]
            for each in given:
                (each + sign * units * (2 * GATES)).prefetch()  # the next step's
            i, f, g, o = (
                a.load(FLOAT, lanes) + b.load(FLOAT, lanes) for a, b in zip(given, added, strict=True)
            )
            i, f, o = (_sigmoid(each, precision) for each in (i, f, o))
            g = tanh(g, precision)
            cell = f.multiply_add((own_cells + own).load(FLOAT, lanes), i * g)
            state = o * tanh(cell, precision)
            with code.when(keep > 0):
                (earlier + word).store((own_states + own).load(FLOAT, lanes))
                for place, value in zip((*given, cells + word), (i, f, g, o, cell), strict=True):
                    place.store(value)
            (own_cells + own).store(cell)
            (own_states + own).store(state)
            (states + word).store(state)


def write_backward(
    code: Code,
    precision: Precision,  # not int8, whose one scale for a row would lose the small gradients
    lengths: Pointer,
    firsts: Pointer,
    sequences: Integer,
    sign: Integer,
    units: Integer,
    matrix: Pointer,  # from the gates' gradient to the state's, which is padded to whole panels
    scratch: Pointer,  # zeros [sequences * (5 * units + padded units)], then the product's
    gates: Pointer,  # the activations
    cells: Pointer,
    d_states: Pointer,  # [words, 2, units]
    d_gates: Pointer,  # [words, 2, GATES, units] in the precision's type: the output
) -> None:
    lanes, size, width = precision.lanes, sequences * units, units * GATES
    padded = (units + (precision.panel - 1)) // precision.panel * precision.panel
    d_cells, own_d_gates, carried = scratch, scratch + size, scratch + size * (1 + GATES)
    steps = entry(lengths, code.integer(0))
    with code.loop(0, steps) as done:
        step = steps - 1 - done
        active = _count_active(code, lengths, sequences, step)
        with _each_word(code, firsts, active, step * sign) as (sequence, row):
            before = (step > 0).select(row - sign, row)
            with code.loop(0, units, lanes) as at:
                word, own_d_cell = row * units * 2 + at, d_cells + sequence * units + at
                i, f, g, o = (
                    (gates + row * width * 2 + units * gate + at).load(FLOAT, lanes) for gate in range(GATES)
                )
                last_cell = (step > 0).select((cells + before * units * 2 + at).load(FLOAT, lanes), 0.0)
                squashed, one = tanh((cells + word).load(FLOAT, lanes), precision), i.like(1.0)
                d_state = (d_states + word).load(FLOAT, lanes)
                d_state += (carried + sequence * padded + at).load(FLOAT, lanes)
                d_cell = own_d_cell.load(FLOAT, lanes) + d_state * o * (one - squashed * squashed)
                own_d_cell.store(d_cell * f)
                gradients = (
                    d_cell * g * i * (one - i),
                    d_cell * last_cell * f * (one - f),
                    d_cell * i * (one - g * g),
                    d_state * squashed * o * (one - o),
                )
                for gate, gradient in enumerate(gradients):
                    (own_d_gates + sequence * width + units * gate + at).store(gradient)
            target = d_gates + row * width * 2 // precision.per_word
            precision.round_row(code, own_d_gates + sequence * width, width, target)
        with code.when(step > 0):
            product, rest = compiled(write_product, precision), carried + sequences * padded
            code.call(product, own_d_gates, width, active, matrix, width, padded, carried, rest)
