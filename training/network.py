"""The head: a small convolutional network over a window's tokens, trained in NumPy and saved as ONNX.

A dense layer narrows each token's features. Each residual block then mixes a token with two neighbours, which are
further away in each block, so that a house number hears of the postcode two lines below it.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from pdfjob_documents.detect.models.encoder import Matrix
from pdfjob_documents.detect.models.features import CLASSES

#: A window's features, and each token's class.
Example = tuple[NDArray[np.float16], NDArray[np.int8]]

_WIDTH = 160
_REACHES = (1, 1, 2, 4, 8)
_WINDOWS_IN_A_BATCH = 48
_LEARNING_RATE, _WEIGHT_DECAY = 2e-3, 0.1
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.15
#: Keeps the probabilities short of 0 and 1, since the labels have mistakes and the scores must be honest.
_LABEL_SMOOTHING = 0.01


class Network:
    def __init__(self, columns: int, seed: int = 1) -> None:
        self._chance = np.random.default_rng(seed)
        shapes = [(columns, _WIDTH), *[(3 * _WIDTH, _WIDTH)] * len(_REACHES), (_WIDTH, len(CLASSES))]
        self._weights = [self._chance.normal(0, 0.5 / shape[0] ** 0.5, shape).astype(np.float32) for shape in shapes]
        self._biases = [np.zeros(shape[1], np.float32) for shape in shapes]

    def train(self, examples: Sequence[Example], epochs: int) -> None:
        """Minimize cross-entropy by AdamW, at a rate that falls to nothing."""
        parameters = [*self._weights, *self._biases]
        means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
        batches, step = len(examples) // _WINDOWS_IN_A_BATCH, 0
        for epoch in range(epochs):
            losses = []
            for batch in np.array_split(self._chance.permutation(len(examples)), batches):
                loss, gradients = self._differentiate([examples[index] for index in batch])
                losses.append(loss)
                step += 1
                rate = _LEARNING_RATE * min(step / 100, 1 - step / (epochs * batches))
                for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
                    mean += 0.1 * (gradient - mean)
                    square += 0.01 * (gradient * gradient - square)
                    parameter -= rate * (mean / (np.sqrt(square) + 1e-8) + _WEIGHT_DECAY * parameter)
            print(f"epoch {epoch + 1}: loss {np.mean(losses):.4f}", flush=True)

    def _differentiate(self, batch: Sequence[Example]) -> tuple[float, list[Matrix]]:
        """Return the loss of windows laid end to end, and its gradient for the weights and then the biases."""
        features = np.concatenate([example[0] for example in batch]).astype(np.float32)
        classes = np.concatenate([example[1] for example in batch])
        windows = np.repeat(np.arange(len(batch)), [len(example[1]) for example in batch])

        inputs = [features * self._dropout(features.shape, _INPUT_DROPOUT)]
        gates, state = [], np.zeros((len(classes), _WIDTH), np.float32)
        for weight, bias, reach in zip(self._weights, self._biases, (0, *_REACHES), strict=False):
            if reach:
                inputs.append(np.hstack([_shift(state, windows, reach), state, _shift(state, windows, -reach)]))
            sums = inputs[-1] @ weight + bias
            gates.append((sums > 0) * self._dropout(sums.shape, _HIDDEN_DROPOUT))
            state = state + sums * gates[-1]
        scores = state @ self._weights[-1] + self._biases[-1]
        probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)

        wanted = np.eye(len(CLASSES), dtype=np.float32)[classes] * (1 - _LABEL_SMOOTHING)
        error = (probabilities - wanted - _LABEL_SMOOTHING / len(CLASSES)) / len(classes)
        weights, biases = [state.T @ error], [error.sum(axis=0)]
        error = error @ self._weights[-1].T
        for layer, reach in reversed(list(enumerate((0, *_REACHES)))):
            gated = error * gates[layer]
            weights.insert(0, inputs[layer].T @ gated)
            biases.insert(0, gated.sum(axis=0))
            if reach:
                before, own, after = np.hsplit(gated @ self._weights[layer].T, 3)
                error = error + own + _shift(before, windows, -reach) + _shift(after, windows, reach)
        return float(-np.log(probabilities[np.arange(len(classes)), classes]).mean()), [*weights, *biases]

    def _dropout(self, shape: tuple[int, ...], share: float) -> Matrix:
        kept = self._chance.integers(0, 256, shape, np.uint8) >= 256 * share
        return kept * np.float32(1 / (1 - share))

    def save(self, path: Path) -> None:
        """Write a graph from `features`, a row for each token, to the probabilities of its classes."""
        node = helper.make_node
        constants = {"first_axis": np.array([0])}
        nodes = [node("Transpose", ["features"], ["columns"]), node("Unsqueeze", ["columns", "first_axis"], ["state0"])]
        for layer, reach in enumerate((0, *_REACHES, 0)):
            weight = self._weights[layer]
            constants[f"weight{layer}"] = weight.reshape(3 if reach else 1, -1, weight.shape[1]).transpose(2, 1, 0)
            constants[f"bias{layer}"] = self._biases[layer]
            given = [f"state{layer}", f"weight{layer}", f"bias{layer}"]
            nodes.append(node("Conv", given, [f"sums{layer}"], dilations=[reach or 1], pads=[reach, reach]))
            if layer == 0:
                nodes.append(node("Relu", ["sums0"], ["state1"]))
            elif reach:
                nodes.append(node("Relu", [f"sums{layer}"], [f"change{layer}"]))
                nodes.append(node("Add", [f"state{layer}", f"change{layer}"], [f"state{layer + 1}"]))
        nodes.append(node("Squeeze", [f"sums{len(_REACHES) + 1}", "first_axis"], ["score_columns"]))
        nodes += [node("Transpose", ["score_columns"], ["scores"]), node("Softmax", ["scores"], ["probabilities"])]
        graph = helper.make_graph(
            nodes,
            "head",
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["n", len(self._weights[0])])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", len(CLASSES)])],
            [numpy_helper.from_array(np.ascontiguousarray(value), name) for name, value in constants.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def _shift(state: Matrix, windows: NDArray[np.int64], by: int) -> Matrix:
    """Give each token the row of the one `by` places before it, or zeros where its window has none."""
    shifted = np.roll(state, by, axis=0)
    shifted[np.roll(windows, by) != windows] = 0
    return shifted
