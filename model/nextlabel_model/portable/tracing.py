"""A learner's network as an ONNX graph, in 32 bits or in 8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import torch
from onnxruntime import quantization
from torch.onnx import symbolic_helper, symbolic_opset13, utils

from nextlabel_model.portable.exported import Inputs

OPSET = 18


def trace(graph: torch.nn.Module, example: Inputs) -> bytes:
    """By the tracer, which takes a second: a scout is promoted every few labels."""
    utils.register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", _bicubic, OPSET)
    utils.register_custom_op_symbolic("aten::softmax", _softmax, OPSET)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            graph.eval(),
            tuple(map(torch.tensor, example.values())),
            file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(example),
            output_names=["probabilities", "patches"],
            dynamic_axes={
                "image": {0: "height", 1: "width"},
                "probabilities": {1: "rows", 2: "columns"},
                "patches": {0: "patch_rows", 1: "patch_columns"},
            },
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()


def quantised(graph: bytes, examples: Sequence[Inputs]) -> bytes:
    """The first and last steps stay in 32 bits. The examples set each layer's range."""
    names = (node.name for node in onnx.load_from_string(graph).graph.node)
    inner = [name for name in names if name.startswith("/network/") and "head" not in name]
    remaining = iter(examples)
    logging.getLogger().addFilter(_no_advice)
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "32.onnx"), Path(scratch, "8.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            nodes_to_quantize=inner,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # with all 8 bits in the weights, sums overflow without VNNI
        )
        return target.read_bytes()


def _no_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname


def _softmax(g: Any, logits: Any, axis: Any, dtype: Any) -> Any:
    """onnxruntime's own is several times slower along any axis but the last."""
    if symbolic_helper._get_const(axis, "i", "dim") != 1:
        return symbolic_opset13.softmax(g, logits, axis, dtype)
    axes = g.op("Constant", value_t=torch.tensor([1]))
    odds = g.op("Exp", g.op("Sub", logits, g.op("ReduceMax", logits, axes)))
    return g.op("Div", odds, g.op("ReduceSum", odds, axes))


def _bicubic(g: Any, image: Any, size: Any, *_: Any) -> Any:
    """How timm fits a transformer's position embeddings to an image."""
    planes = symbolic_helper._slice_helper(g, g.op("Shape", image), [0], [0], [2])
    sizes = g.op("Concat", planes, g.op("Cast", size, to_i=onnx.TensorProto.INT64), axis_i=0)
    absent = symbolic_helper._optional_input_placeholder_tensor(g)
    cubic = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
    return g.op("Resize", image, absent, absent, sizes, **cubic)
