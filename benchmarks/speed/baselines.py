"""The baselines, in eager float32 PyTorch. Random weights take the same time as trained ones."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import timm
import torch
import torchxrayvision
import transformers
from torch import Tensor, nn
from torchxrayvision.baseline_models.chestx_det import PSPNet, pspnet

from benchmarks.speed.measure import Duration, measure_duration
from wetread.inference.backends.devices import BackendConfig
from wetread.inference.backends.pytorch import open_torch_graphs
from wetread.inference.chest.model import Model
from wetread.inference.chest.view_gate import CLASS_COUNT
from wetread.inference.model_directory import ENCODER_FILE, VIEW_GATE_DIRECTORY, BaseModelConfig, read_config
from wetread.networks.decoders.lstm import LstmDecoder
from wetread.networks.encoders.dinov2 import Dinov2
from wetread.networks.view_gate import ViewGateNetwork
from wetread.recipes.recipe import load_recipe
from wetread.utils.parallel import get_cpu_count, map_in_threads

BATCH_SIZE = 16


def measure_baseline(
    run_batch: Callable[[Sequence[Path]], object], paths: Sequence[Path], batch_size: int = BATCH_SIZE
) -> Duration:
    """Return a baseline's duration for one image, on all cores, after a warm-up on one image."""

    def run_batches() -> None:
        for start in range(0, len(paths), batch_size):
            run_batch(paths[start : start + batch_size])

    torch.set_num_threads(get_cpu_count())
    with torch.inference_mode():
        run_batch(paths[:1])
        return measure_duration(run_batches) / len(paths)


def load_pixels(paths: Sequence[Path], *sizes: int) -> list[Tensor]:
    """Decode images with Pillow on all cores, and return a uint8 batch [images, size, size] for each size."""

    def load_image(path: Path) -> list[np.ndarray]:
        image = PIL.Image.open(path).convert("L")
        return [np.asarray(image.resize((size, size))) for size in sizes]

    return [
        torch.from_numpy(np.stack(images)) for images in zip(*map_in_threads(load_image, paths), strict=True)
    ]


def _to_rgb(pixels: Tensor) -> Tensor:
    return (pixels[:, None] / 127.5 - 1).expand(-1, 3, -1, -1)


class EagerNetworks(nn.Module):
    """A chest model's encoder and heads, and the view gate. It does no cropping, decisions or drafting."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.encoder = open_torch_graphs(model.folder, model.config, BackendConfig("torch"))[
            ENCODER_FILE
        ].network
        gate = read_config(VIEW_GATE_DIRECTORY, BaseModelConfig).recipe.encoder
        self.gate = ViewGateNetwork(Dinov2(gate.size, gate.blocks, gate.width, gate.heads), CLASS_COUNT)
        self.sizes = gate.size, model.config.recipe.encoder.size
        self.eval()

    def forward(self, paths: Sequence[Path]) -> object:
        """Return the outputs of both networks."""
        gate_pixels, encoder_pixels = load_pixels(paths, *self.sizes)
        return self.gate(gate_pixels), self.encoder(encoder_pixels)


class XRayVisionNetworks(nn.Module):
    """TorchXRayVision's DenseNet-121 at 224 px for the findings, and its PSPNet at 512 px for the masks."""

    def __init__(self) -> None:
        super().__init__()
        self.classifier = torchxrayvision.models.DenseNet()
        self.segmenter = pspnet(len(PSPNet.targets))  # the wrapper class always downloads weights
        self.eval()

    def forward(self, paths: Sequence[Path]) -> object:
        """Return the logits of the findings and of the masks."""
        small, large = load_pixels(paths, 224, 512)
        return self.classifier(small[:, None] / 255 * 2048 - 1024), self.segmenter(_to_rgb(large))


class VitGpt2(nn.Module):
    """ViT-base with DistilGPT2, with 4 beams and Hugging Face's own search and key-value cache."""

    def __init__(self, token_count: int) -> None:
        super().__init__()
        config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
            transformers.ViTConfig(), transformers.GPT2Config(n_layer=6)
        )
        self.model = transformers.VisionEncoderDecoderModel(config).eval()
        self.token_count = token_count

    def forward(self, paths: Sequence[Path]) -> Tensor:
        """Return `token_count` tokens for each image."""
        (pixels,) = load_pixels(paths, 224)
        tokens = self.model.generate(
            pixel_values=_to_rgb(pixels),
            num_beams=4,
            min_new_tokens=self.token_count,
            max_new_tokens=self.token_count,
            use_cache=True,
            decoder_start_token_id=self.model.config.decoder.eos_token_id,
            pad_token_id=0,
        )
        assert tokens.shape == (len(paths), 1 + self.token_count)
        return tokens


class ResnetLstm(nn.Module):
    """The networks of the `resnet-lstm` recipe, with a plain beam search."""

    def __init__(self, vocabulary_size: int, token_count: int) -> None:
        super().__init__()
        self.recipe = load_recipe("resnet-lstm")
        self.encoder = timm.create_model(Path(self.recipe.encoder.weights).name, num_classes=0)
        self.decoder = LstmDecoder(self.recipe.writer, vocabulary_size, self.encoder.num_features)
        self.token_count = token_count
        self.eval()

    def forward(self, paths: Sequence[Path]) -> Tensor:
        """Return `token_count` tokens for each image."""
        image_count, beam_count = len(paths), self.recipe.writer.beams
        (pixels,) = load_pixels(paths, self.recipe.encoder.size)
        memory = self.decoder.encode_memory(self.encoder.forward_features(_to_rgb(pixels)).flatten(2).mT)
        state = memory["state"].repeat_interleave(beam_count, 0)
        tokens = torch.zeros(image_count * beam_count, 1, dtype=torch.int64)
        beam_scores = torch.tensor([0] + [-torch.inf] * (beam_count - 1)).repeat(image_count, 1)
        for _ in range(self.token_count):
            state, _ = self.decoder.decode_token(tokens[:, -1], memory["keys"], memory["values"], state)
            scores = self.decoder.compute_log_probabilities(state)
            vocabulary_size = scores.shape[1]
            beam_scores, indices = (beam_scores.view(-1, 1) + scores).view(image_count, -1).topk(beam_count)
            rows = (indices // vocabulary_size + beam_count * torch.arange(image_count)[:, None]).flatten()
            state, tokens = state[rows], torch.cat([tokens[rows], indices.view(-1, 1) % vocabulary_size], 1)
        return tokens[::beam_count]
