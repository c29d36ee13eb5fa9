"""CLIPScore: how well a caption fits its image, without a reference."""

import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import PIL.Image
import PIL.ImageOps

from wetread.imaging import ImageSource, load_image
from wetread.metrics.learned.loading import ModelName, guard_model_loading, load_network, load_tokenizer
from wetread.metrics.learned.scores import LearnedScore, iterate_batches
from wetread.metrics.overlap import count_pairs

DEFAULT_MODEL = "openai/clip-vit-base-patch32"
PROMPT = "A photo depicts "
COSINE_SCALE = 2.5
EIGHT_BIT_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")


def clipscore(
    predictions: Sequence[str],
    images: Sequence[ImageSource],
    model: ModelName | None = None,
    *,
    device: str = "auto",
) -> LearnedScore:
    """Compute CLIPScore.

    Args:
        predictions: The predicted captions.
        images: One image for each caption.
        model: A hub repository or a directory; openai/clip-vit-base-patch32 by default.
        device: "auto" or a PyTorch device name.

    Returns:
        For each row, 2.5 times the cosine similarity of image and caption, or 0 if that is negative.

    Raises:
        NotComputedError: If the model or the `score` extra is unavailable.
        InputError: If an image cannot be read.
        WetreadError: If the numbers of captions and images differ.
    """
    cosines = np.zeros(count_pairs(predictions, images))
    model = model or DEFAULT_MODEL
    with guard_model_loading("CLIPScore", model):
        from transformers import AutoConfig, AutoTokenizer, CLIPImageProcessorPil, CLIPModel

        config = AutoConfig.from_pretrained(model, trust_remote_code=False)
        if config.model_type != "clip":
            raise ValueError(f"it is a {config.model_type} model, not CLIP")
        tokenizer = load_tokenizer(AutoTokenizer, model, config.text_config.max_position_embeddings)
        image_processor = CLIPImageProcessorPil.from_pretrained(model)
        network = load_network(CLIPModel, model, device)
    import torch

    for rows in iterate_batches(predictions):
        captions = [PROMPT + predictions[row] for row in rows]
        tokens = tokenizer(captions, padding=True, truncation=True, return_tensors="pt")
        pixels = image_processor([_load_rgb_image(images[row]) for row in rows], return_tensors="pt")
        with torch.inference_mode():
            output = network(**tokens.to(network.device), **pixels.to(network.device))
        cosines[rows] = (output.text_embeds * output.image_embeds).sum(1).cpu().numpy()
    return LearnedScore(str(model), COSINE_SCALE * cosines.clip(0))


def _load_rgb_image(source: ImageSource) -> PIL.Image.Image:
    """Load an image. An 8-bit one keeps its colors and size; DICOM, deeper pixels and arrays become gray."""
    grayscale = load_image(source)  # also raises InputError for an unreadable file
    if isinstance(source, PIL.Image.Image) and source.mode in EIGHT_BIT_MODES:
        return PIL.ImageOps.exif_transpose(source).convert("RGB")
    if isinstance(source, str | os.PathLike):
        with suppress(OSError), PIL.Image.open(source) as image:
            if image.mode in EIGHT_BIT_MODES:
                return PIL.ImageOps.exif_transpose(image).convert("RGB")
    return grayscale.to_pillow().convert("RGB")
