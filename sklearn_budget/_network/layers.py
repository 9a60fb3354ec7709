"""The network's weights, its outputs and their gradients.

Activations have a row for each unit and a column for each row of the batch. Each layer's input ends
with a row of ones, so that the bias is part of its matrix product.
"""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from .._design import Array, spans
from .inputs import Inputs, encoded

_COSINES, _MIXTURES = 12, 3  # of each curved number
_EMBEDDING, _DEPTH = 6, 3
_ROWS_AT_ONCE = 512

#: "waves" has the cosines' frequencies and phases, and "mixtures" combines the cosines. "scales"
#: multiplies each input of "layer 0". The last layer gives the outputs.
Weights = dict[str, Array]


class Network(TypedDict):
    """Its outputs are ``offsets + spread * `` those of the last layer."""

    inputs: Inputs
    weights: Weights
    offsets: Array
    spread: float


def initial_weights(
    inputs: Inputs, n_dense: int, width: int, n_outputs: int, frequency: float, seed: int
) -> Weights:
    rng, n_curved, sizes = np.random.default_rng(seed), inputs["n_curved"], inputs["embedded"][1]
    n_inputs = n_dense + _MIXTURES * n_curved + _EMBEDDING * len(sizes)
    shape = n_curved, _COSINES
    weights = {
        "waves": np.dstack([rng.normal(0, frequency, shape), rng.uniform(-np.pi, np.pi, shape)]),
        "mixtures": rng.normal(0, 0.5 / np.sqrt(_COSINES), (n_curved, _MIXTURES, _COSINES)),
        "embeddings": rng.normal(0, 0.05, ((sizes + 1).sum(), _EMBEDDING)),
        "scales": np.ones(n_inputs + 1),
    }
    for depth, n_before in enumerate([n_inputs, *[width] * (_DEPTH - 1)]):
        weights[f"layer {depth}"] = rng.normal(0, (n_before + 1) ** -0.5, (width, n_before + 1))
    weights[f"layer {_DEPTH}"] = rng.normal(0, 0.1 / np.sqrt(width), (n_outputs, width + 1))
    return weights


@dataclass(frozen=True)
class Activations:
    """Of one batch. `layers` has each one's input."""

    numbers: Array
    angles: Array
    cosines: Array
    layers: list[Array]
    outputs: Array


def forward(
    weights: Weights, dense: Array, levels: Array, kept: Array | None = None
) -> Activations:
    """`kept` has each hidden layer's dropout: 0, or a factor that makes up for the others."""
    (n_rows, n_dense), n_curved, dtype = dense.shape, len(weights["waves"]), dense.dtype
    inputs, end = np.empty((len(weights["scales"]), n_rows), dtype), n_dense + _MIXTURES * n_curved
    inputs[:n_dense], inputs[-1] = dense.T, 1
    numbers = np.ones((n_curved, 2, n_rows), dtype)
    numbers[:, 0] = inputs[:n_curved]
    cosines = np.cos(angles := weights["waves"] @ numbers)
    np.matmul(weights["mixtures"], cosines, out=inputs[n_dense:end].reshape(-1, _MIXTURES, n_rows))
    inputs[end:-1] = weights["embeddings"].take(levels, axis=0).reshape(n_rows, -1).T
    layers = [inputs]
    for depth in range(_DEPTH):
        matrix = weights[f"layer {depth}"] if depth else weights["layer 0"] * weights["scales"]
        hidden = np.empty((len(matrix) + 1, n_rows), dtype)
        units, hidden[-1] = np.matmul(matrix, layers[-1], out=hidden[:-1]), 1
        units *= units > 0
        if kept is not None:
            units *= kept[depth]
        layers.append(hidden)
    return Activations(numbers, angles, cosines, layers, weights[f"layer {_DEPTH}"] @ layers[-1])


def backward(
    weights: Weights, batch: Activations, levels: Array, slopes: Array, boost: float, into: Weights
) -> None:
    """The gradients, from the loss's `slopes` in the outputs. `boost` is dropout's factor."""
    for depth in range(_DEPTH, 0, -1):
        name, below = f"layer {depth}", batch.layers[depth]
        np.matmul(slopes, below.T, out=into[name])
        slopes = np.dot((weights[name][:, :-1] * boost).T, slopes)  # `@` is slow for one output
        slopes *= below[:-1] > 0
    first, scales, n_rows = weights["layer 0"], weights["scales"], slopes.shape[1]
    unscaled = slopes @ batch.layers[0].T
    np.multiply(unscaled, scales, out=into["layer 0"])
    np.einsum("ij,ij->j", unscaled, first, out=into["scales"])
    n_mixed, n_embedded = _MIXTURES * len(batch.numbers), _EMBEDDING * levels.shape[1]
    learned = slice(-1 - n_mixed - n_embedded, -1)
    slopes = (first[:, learned] * scales[learned]).T @ slopes
    of_mixed = slopes[:n_mixed].reshape(-1, _MIXTURES, n_rows)
    np.matmul(of_mixed, batch.cosines.mT, out=into["mixtures"])
    of_angles = -weights["mixtures"].mT @ of_mixed
    of_angles *= np.sin(batch.angles)
    np.matmul(of_angles, batch.numbers.mT, out=into["waves"])
    if n_embedded:
        entries = _EMBEDDING * levels.T[:, None] + np.arange(_EMBEDDING)[:, None]
        sums = np.bincount(entries.ravel(), slopes[n_mixed:].ravel(), into["embeddings"].size)
        into["embeddings"][:] = sums.reshape(-1, _EMBEDDING)


def outputs_of(weights: Weights, dense: Array, levels: Array) -> Array:
    """With a column for each output."""
    parts = spans(0, len(dense), _ROWS_AT_ONCE)
    return np.vstack([forward(weights, dense[rows], levels[rows]).outputs.T for rows in parts])


def predict(network: Network, rows: Any) -> Array:
    weights, inputs = network["weights"], network["inputs"]
    parts = (rows[span] for span in spans(0, rows.shape[0], _ROWS_AT_ONCE))
    found = np.vstack([outputs_of(weights, *encoded(inputs, part)) for part in parts])
    return network["offsets"] + network["spread"] * found.astype(np.float64)
