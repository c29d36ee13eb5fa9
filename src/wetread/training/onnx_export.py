"""Export networks as ONNX graphs whose tensors keep their PyTorch names."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from wetread.inference.model_directory import CONTEXT_FILE, DECODER_FILE
from wetread.networks.decoders.captioner import Captioner
from wetread.networks.decoders.lstm import LstmDecoder
from wetread.networks.decoders.transformer import MemoryEncoder, TransformerDecoder, TransformerStep
from wetread.networks.quantization import quantize_blocks
from wetread.recipes.figure_settings import MAX_PROMPT_CONCEPTS

_OPSET_VERSION = 21
_MIN_HALF_PRECISION_SIZE = 4096  # smaller tensors, such as biases and scales, stay in float32
# Sizes of the dynamic axes in example inputs. The exporter would specialize an axis of size 1.
_EXAMPLE_BATCH_SIZE = 3
_EXAMPLE_BEAM_COUNT = 2
_EXAMPLE_CACHE_LENGTH = 5


def export_graph(
    path: Path,
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Export a copy of a network, with its DINOv2 blocks quantized to int8.

    Args:
        path: The ONNX file to write.
        network: The network. It is not changed.
        inputs: Example inputs on the CPU by name, in the order of the forward method's parameters.
        output_names: The names of the outputs. By default, the keys of the dict that the network returns.
        dynamic_axes: The axes of each input whose size may vary.
    """
    network = copy.deepcopy(network).cpu().eval()
    if output_names is None:
        with torch.no_grad():
            output_names = list(network(*inputs.values()))
    quantize_blocks(network)
    dynamic_axes = dynamic_axes or {}
    dynamic_shapes = [dict.fromkeys(dynamic_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in inputs]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of each missing optional library
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # raised inside the exporter
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(output_names),
            dynamic_shapes=dynamic_shapes,
            opset_version=_OPSET_VERSION,
            optimize=False,  # constant folding would rename the weights; ONNX Runtime folds on loading
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # removes stack traces, which hold local paths
    program.save(path, external_data=False)


@torch.no_grad()
def export_report_decoder(model_directory: Path, decoder: TransformerDecoder) -> None:
    """Export a report decoder as `context.onnx` and `decoder.onnx`.

    Args:
        model_directory: The directory to write to.
        decoder: The decoder, which is moved to the CPU.
    """
    inputs = {"features": torch.zeros(_EXAMPLE_BATCH_SIZE, *decoder.feature_shape)}
    if decoder.label_count:
        inputs["states"] = torch.zeros(_EXAMPLE_BATCH_SIZE, decoder.label_count, dtype=torch.int64)
    _export_batched(model_directory / CONTEXT_FILE, MemoryEncoder(decoder), inputs)
    _export_transformer_step(model_directory, decoder, decoder.cpu().encode_memory(**inputs))


@torch.no_grad()
def export_captioner(model_directory: Path, captioner: Captioner) -> None:
    """Export a caption decoder as `context.onnx` and `decoder.onnx`.

    Args:
        model_directory: The directory to write to.
        captioner: The decoder, which is moved to the CPU.
    """
    inputs = {"features": torch.zeros(_EXAMPLE_BATCH_SIZE, *captioner.feature_shape)}
    if captioner.prompt is not None:
        inputs["concepts"] = torch.zeros(_EXAMPLE_BATCH_SIZE, MAX_PROMPT_CONCEPTS, dtype=torch.int64)
    _export_batched(model_directory / CONTEXT_FILE, captioner, inputs)
    context = captioner.cpu()(**inputs)
    if isinstance(captioner.decoder, LstmDecoder):
        step_inputs = {
            "tokens": torch.zeros(_EXAMPLE_BATCH_SIZE * _EXAMPLE_BEAM_COUNT, dtype=torch.int64),
            "keys": context["keys"],
            "values": context["values"],
            "state": context["state"].repeat(_EXAMPLE_BEAM_COUNT, 1, 1),
        }
        _export_batched(model_directory / DECODER_FILE, captioner.build_step(), step_inputs)
    else:
        _export_transformer_step(model_directory, captioner.decoder, context["memory"])


def halve_stored_weights(path: Path) -> None:
    """Store a graph's large float32 weights in float16. Computation stays in float32.

    Args:
        path: The ONNX file to rewrite.
    """
    model = onnx_ir.load(path)
    for weight in list(model.graph.initializers.values()):
        assert weight.const_value is not None
        if (
            weight.const_value.dtype != onnx_ir.DataType.FLOAT
            or weight.const_value.size < _MIN_HALF_PRECISION_SIZE
        ):
            continue
        uses = list(weight.uses())
        weight.const_value = onnx_ir.tensor(weight.const_value.numpy().astype(np.float16), name=weight.name)
        weight.dtype = onnx_ir.DataType.FLOAT16
        cast = onnx_ir.node("Cast", [weight], {"to": int(onnx_ir.DataType.FLOAT)}, name=f"cast/{weight.name}")
        cast.outputs[0].name = f"{weight.name}/float32"
        model.graph.insert_before(model.graph[0], cast)
        for node, input_index in uses:
            node.replace_input_with(input_index, cast.outputs[0])
    onnx_ir.save(model, path)


def _export_batched(path: Path, network: nn.Module, inputs: Mapping[str, Tensor]) -> None:
    export_graph(path, network, inputs, dynamic_axes=dict.fromkeys(inputs, (0,)))


def _export_transformer_step(model_directory: Path, decoder: TransformerDecoder, memory: Tensor) -> None:
    layer_count, _, batch_size, head_count, _, head_width = memory.shape
    row_count = batch_size * _EXAMPLE_BEAM_COUNT
    inputs = {
        "tokens": torch.zeros(row_count, 1, dtype=torch.int64),
        "memory": memory,
        "past": torch.zeros(layer_count, 2, row_count, head_count, _EXAMPLE_CACHE_LENGTH, head_width),
    }
    dynamic_axes = {"tokens": [0], "memory": [2], "past": [2, 4]}
    export_graph(model_directory / DECODER_FILE, TransformerStep(decoder), inputs, dynamic_axes=dynamic_axes)
