import numpy as np
import pytest
import torch
from support.training.training_tasks import create_run

from wetread import OBSERVATIONS, State
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.inference.chest.writers.transformer import TransformerWriter
from wetread.inference.generation.transformer_step import TransformerStepDecoder
from wetread.networks.decoders.transformer import TransformerDecoder
from wetread.recipes.recipe import load_recipe
from wetread.recipes.settings import WriterSettings
from wetread.training.chest.writers.decoder import train_report_decoder
from wetread.training.chest.writers.image_inputs import ImageInputs, ViewSource
from wetread.training.chest.writers.samples import ReportSample
from wetread.training.onnx_export import export_report_decoder

pytestmark = pytest.mark.slow


def test_exported_decoder_matches_torch_for_any_batch(tmp_path):
    torch.manual_seed(0)
    decoder = TransformerDecoder(WriterSettings(width=32, encoder_layers=1), 20, 16, 8, label_count=14).eval()
    export_report_decoder(tmp_path, decoder)
    context, step = open_graph(tmp_path / "context.onnx"), open_graph(tmp_path / "decoder.onnx")
    features, states, tokens = torch.randn(5, 16, 8), torch.randint(4, (5, 14)), torch.randint(20, (10, 7))

    def compute_scores(studies):
        inputs = {"features": features[:studies].numpy(), "states": states[:studies].numpy()}
        step_decoder = TransformerStepDecoder(step, context.run(None, inputs)[0], beams=2)
        return np.stack([step_decoder.decode_step(column[: 2 * studies]) for column in tokens.T.numpy()], 1)

    expected = decoder(features.repeat_interleave(2, 0), states.repeat_interleave(2, 0), tokens)
    np.testing.assert_allclose(compute_scores(5), expected.detach(), atol=1e-4)
    np.testing.assert_array_equal(compute_scores(1), compute_scores(5)[:2])


@pytest.mark.parametrize("name", ["chest-decoder", "unet-transformer"])
def test_decoder_distinguishes_images_with_equal_states(tmp_path, name):
    openings = ["The lungs are clear", "No pulmonary edema", "The bones are intact", "No consolidation"]
    texts = [f"{first}. The heart is not enlarged. No effusion or pneumothorax." for first in openings]
    states = dict.fromkeys(OBSERVATIONS, State.ABSENT) if name == "chest-decoder" else {}
    features = torch.randn(4, 16, 8, generator=torch.Generator().manual_seed(0))
    settings = ("width=32", "heads=2", "layers=1", "feed_forward=64", "epochs=60", "learning_rate=0.01")
    recipe = load_recipe(
        name, [f"writer.{setting}" for setting in (*settings, "batch_size=8", "stop_above=9")]
    )
    run = create_run(recipe, tmp_path)
    samples = [ReportSample(row, states, texts[row % 4]) for row in range(8)]
    view = ViewSource(lambda indices, _: features[indices], torch.arange(8) % 4)
    image_inputs = ImageInputs([view], torch.nn.Identity(), (16, 8))
    vocabulary = train_report_decoder(run, samples, torch.tensor([4] * 4 + [0] * 4), image_inputs, tmp_path)
    graphs = (open_graph(tmp_path / name) for name in ("context.onnx", "decoder.onnx"))
    generated = TransformerWriter(*graphs, recipe.writer, vocabulary).generate_texts(
        features.numpy(), [states] * 4
    )
    assert [text.lower()[: len(texts[n])] for n, text in enumerate(generated)] == [
        text.lower() for text in texts
    ]
