"""Turns a BERT or DistilBERT, as hubs publish it, into an 8-bit ONNX graph. Needs no PyTorch.

Of the built-in model, the graph holds the first layers and gives their vectors. Of a team's own token classifier, it
holds all, and gives the probabilities of its labels.

A program: `python -m pdfjob_documents.detect.models.convert MODEL FOLDER`. Its exit status says what went wrong.
"""

import fcntl
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from pdfjob_documents.detect.models.folder import (
    CONFIG,
    GRAPH,
    NOT_DOWNLOADED,
    UNSUITABLE,
    UNWRITABLE,
    VOCABULARY,
    WEIGHTS,
    is_built_in,
)

# The default model's weights are part of what a policy version means, so they never follow a branch.
_DEFAULT_REVISION = "3f076fdb1ab68d5b2880cb87a0886f315b8146f8"
#: Of its twelve layers. The middle ones know most about names, and each costs time. The head is trained on this one.
BUILT_IN_LAYERS = 6
_FUSED = "com.microsoft"
#: Rows of the embedding table that are rounded together. All at once would take a gigabyte.
_ROWS_AT_ONCE = 4096
# Where each architecture keeps a layer's query, key, value, projection, first norm, two dense layers and second norm.
_LAYERS = {
    "bert": "bert.encoder.layer.{}. attention.self.query attention.self.key attention.self.value attention.output.dense"
    " attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    "distilbert": "distilbert.transformer.layer.{}. attention.q_lin attention.k_lin attention.v_lin attention.out_lin"
    " sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
}


class _Graph:
    def __init__(self, weights: Any) -> None:
        self._weights = weights
        self._names = set(weights.keys())
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def tensor(self, name: str) -> Any:
        """Read a weight. Early checkpoints call a norm's weight and bias gamma and beta."""
        if name not in self._names:
            name = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
        return self._weights.get_tensor(name).astype(np.float32, copy=False)

    def step(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are earlier nodes' names or arrays, and return its name."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"step{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def embed(self, name: str) -> str:
        """Add the look-up of word pieces, from a table of 8-bit rows that each have a scale."""
        table = self._weights.get_slice(name)
        count = table.get_shape()[0]
        rounded, scales = [], []
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = table[start : min(count, start + _ROWS_AT_ONCE)].astype(np.float32)
            scales.append(np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-9) / 127)
            rounded.append(np.round(rows / scales[-1]).astype(np.int8))
        words = self.step("Cast", self.step("Gather", np.concatenate(rounded), "tokens"), to=TensorProto.FLOAT)
        return self.step("Mul", words, self.step("Gather", np.concatenate(scales), "tokens"))

    def dense(self, given: str, name: str) -> str:
        weight, bias = self.tensor(f"{name}.weight").T, self.tensor(f"{name}.bias")
        # Seven bits: with eight, processors without VNNI saturate, and would disagree with those that have it.
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-9) / 63
        rounded = np.ascontiguousarray(np.round(weight / scale), np.int8)
        return self.step("DynamicQuantizeMatMul", given, rounded, scale, "", bias, domain=_FUSED)

    def norm(self, given: str, skipped: str, name: str) -> str:
        gain, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.step("LayerNormalization", self.step("Add", given, skipped), gain, bias, epsilon=1e-12)


def convert_encoder(source: Path, layers: int) -> bytes:
    """Return a graph that gives each word piece's vector after so many layers."""
    graph = _Graph(safe_open(source / WEIGHTS, "np"))
    return _serialize(graph, _add_encoder(graph, json.loads((source / CONFIG).read_bytes()), layers))


def convert_classifier(source: Path) -> bytes:
    """Return a graph that gives the probabilities of each word piece's labels."""
    config, graph = json.loads((source / CONFIG).read_bytes()), _Graph(safe_open(source / WEIGHTS, "np"))
    is_cased = b"\nThe\n" in (source / VOCABULARY).read_bytes()
    if not is_cased or not {"B-PER", "B-LOC"} <= set(config["id2label"].values()):
        raise ValueError
    state = _add_encoder(graph, config, config.get("n_layers") or config["num_hidden_layers"])
    scores = graph.step("MatMul", state, graph.tensor("classifier.weight").T.copy())
    return _serialize(graph, graph.step("Softmax", graph.step("Add", scores, graph.tensor("classifier.bias"))))


def _add_encoder(graph: _Graph, config: dict[str, Any], layers: int) -> str:
    kind = config["model_type"]
    places = graph.tensor(f"{kind}.embeddings.position_embeddings.weight")
    if kind == "bert":
        places = places + graph.tensor("bert.embeddings.token_type_embeddings.weight")[0]
    words = graph.embed(f"{kind}.embeddings.word_embeddings.weight")
    state = graph.norm(words, graph.step("Gather", places, "positions"), f"{kind}.embeddings.LayerNorm")
    prefix, *parts = _LAYERS[kind].split()
    heads = config.get("n_heads") or config["num_attention_heads"]
    for layer in range(layers):
        *inputs, projection, first_norm, widen, narrow, second_norm = (prefix.format(layer) + part for part in parts)
        projected = [graph.dense(state, name) for name in inputs]
        attended = graph.step("MultiHeadAttention", *projected, domain=_FUSED, num_heads=heads)
        state = graph.norm(graph.dense(attended, projection), state, first_norm)
        wide = graph.step("Gelu", graph.dense(state, widen), domain=_FUSED)
        state = graph.norm(graph.dense(wide, narrow), state, second_norm)
    return state


def _serialize(graph: _Graph, output: str) -> bytes:
    given = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "n"]) for name in ("tokens", "positions")]
    answer = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    whole = helper.make_graph(graph.nodes, "tagger", given, [answer], graph.constants)
    return bytes(helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString())


def _download(model: str, folder: Path) -> None:
    os.environ["HF_HOME"] = str(folder)  # The client keeps caches there, and a worker's home is read-only.
    from huggingface_hub import hf_hub_download

    print(f"Downloading the model {model} (714 MB), once.", file=sys.stderr)
    for name in CONFIG, VOCABULARY, WEIGHTS:
        hf_hub_download(model, name, revision=_DEFAULT_REVISION, local_dir=folder, token=False)


def _put(data: bytes, scratch: Path, target: Path) -> None:
    with (scratch / "part").open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    (scratch / "part").replace(target)


def main(model: str, folder: Path) -> int:
    status, scratch = UNWRITABLE, folder / ".partial"  # What a killed run leaves there, the next one uses and removes.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder / GRAPH).is_file():
                return 0
            scratch.mkdir(exist_ok=True)
            source = folder if (folder / WEIGHTS).is_file() else scratch
            if source is scratch:
                status = NOT_DOWNLOADED
                _download(model, scratch)
            status = UNSUITABLE
            graph = convert_encoder(source, BUILT_IN_LAYERS) if is_built_in(folder) else convert_classifier(source)
            status = UNWRITABLE
            for name in CONFIG, VOCABULARY:
                _put((source / name).read_bytes(), scratch, folder / name)
            _put(graph, scratch, folder / GRAPH)
            shutil.rmtree(scratch)
    except Exception:  # each library has its own kinds, and the step that failed says more than they do
        return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
