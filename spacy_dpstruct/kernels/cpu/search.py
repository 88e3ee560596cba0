"""The k best derivations of a hypergraph, and samples from it, in float64 log-scores.

A graph is a table with a row for each node, children before parents. Node 0 is the empty derivation. A node's
edges advance in equal steps, so a row describes them all: edge e has the weight `weights[WEIGHT + e *
WEIGHT_STEP]` and the children `LEFT + e * LEFT_STEP` and `RIGHT + e * RIGHT_STEP`. A derivation is the edge
chosen at each of its nodes, in preorder, and is reported as the indices of those edges' weights.
"""

import math

from .jit import Array, inline, kernel

EDGES, WEIGHT, WEIGHT_STEP, LEFT, LEFT_STEP, RIGHT, RIGHT_STEP = range(7)


@inline
def _value(graph: Array, weights: Array, values: Array, node: int, edge: int) -> float:
    left = values[graph[node, LEFT] + edge * graph[node, LEFT_STEP]]
    right = values[graph[node, RIGHT] + edge * graph[node, RIGHT_STEP]]
    return weights[graph[node, WEIGHT] + edge * graph[node, WEIGHT_STEP]] + left + right


@inline
def _descend(graph: Array, node: int, edge: int, stack: Array, depth: int) -> int:
    """Put an edge's children on the stack, and return its new depth."""
    for column in (RIGHT, LEFT):
        stack[depth] = graph[node, column] + edge * graph[node, column + 1]
        depth += stack[depth] > 0
    return depth


@kernel
def evaluate(graph: Array, weights: Array, summing: bool, values: Array) -> bool:
    """Fill in each node's log-sum or maximum. False if a weight is NaN or +inf."""
    values[0] = 0.0
    for node in range(1, len(graph)):
        top, total = -math.inf, 0.0
        for edge in range(graph[node, EDGES]):
            value = _value(graph, weights, values, node, edge)
            if not value < math.inf:
                return False
            top = max(top, value)
        if summing and top > -math.inf:
            for edge in range(graph[node, EDGES]):
                total += math.exp(_value(graph, weights, values, node, edge) - top)
            top += math.log(total)
        values[node] = top
    return True


@kernel
def sample(
    graph: Array, weights: Array, values: Array, root: int, uniforms: Array, stack: Array, used: Array
) -> None:
    for draw in range(len(used)):
        stack[0], depth, step = root, 1, 0
        while depth:
            node, chosen, remaining = stack[depth - 1], 0, uniforms[draw, step]
            for edge in range(graph[node, EDGES]):
                probability = math.exp(_value(graph, weights, values, node, edge) - values[node])
                if probability > 0:  # so that rounding never picks an impossible edge
                    chosen, remaining = edge, remaining - probability
                    if remaining < 0:
                        break
            used[draw, step] = graph[node, WEIGHT] + chosen * graph[node, WEIGHT_STEP]
            depth, step = _descend(graph, node, chosen, stack, depth - 1), step + 1


@inline
def _next_edge(graph: Array, weights: Array, values: Array, node: int, after: int) -> tuple[int, float]:
    """The edge that ranks next below edge `after` (-1 for the best one), and its value. Ties go by number."""
    limit = _value(graph, weights, values, node, after) if after >= 0 else math.inf
    found, top = -1, -math.inf
    for edge in range(graph[node, EDGES]):
        value = _value(graph, weights, values, node, edge)
        if value > top and (value < limit or (value == limit and edge > after)):
            found, top = edge, value
    return found, top


@inline
def _offer(offers: Array, derivation: int, tournament: Array) -> None:
    """Enter a derivation's best remaining offer in the tournament tree, whose root is the best of all."""
    at = len(tournament) // 2 + derivation
    tournament[at] = -math.inf
    for step in range(offers.shape[1]):
        tournament[at] = max(tournament[at], offers[derivation, step])
    while at > 1:
        at //= 2
        tournament[at] = max(tournament[2 * at], tournament[2 * at + 1])


@kernel
def kbest(
    graph: Array, weights: Array, values: Array, root: int, edges: Array, offers: Array,
    tournament: Array, stack: Array, used: Array, scores: Array,
) -> int:  # fmt: skip
    """Find up to `len(scores)` derivations, best first, and return how many.

    Every other derivation comes from exactly one earlier one: it copies that one's choices up to some step,
    takes the next best edge there, and the best edges from then on. `offers[d, step]` is the score of that.
    `offers` and `tournament` start at -inf.
    """
    parent, turn, score = 0, -1, values[root]
    for found in range(len(scores)):
        scores[found] = score
        stack[0], depth, step = root, 1, 0
        while depth:
            node = stack[depth - 1]
            edge = edges[parent, step] if step <= turn else -1
            if step >= turn:
                edge, value = _next_edge(graph, weights, values, node, edge)
                offers[found, step] = score - (value - _next_edge(graph, weights, values, node, edge)[1])
            edges[found, step], used[found, step] = (
                edge,
                graph[node, WEIGHT] + edge * graph[node, WEIGHT_STEP],
            )
            depth, step = _descend(graph, node, edge, stack, depth - 1), step + 1
        _offer(offers, found, tournament)

        score, at, turn = tournament[1], 1, 0
        if score == -math.inf:
            return found + 1
        while at < len(tournament) // 2:
            at = 2 * at + (tournament[2 * at] != score)
        parent = at - len(tournament) // 2
        while offers[parent, turn] != score:
            turn += 1
        offers[parent, turn] = -math.inf
        _offer(offers, parent, tournament)
    return len(scores)
