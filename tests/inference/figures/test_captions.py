"""The caption search with scripted decoders."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wetread.inference.figures.captions import CaptionInputs, CaptionWriter
from wetread.inference.figures.config import ConceptConfig, FigureConfig
from wetread.inference.model_directory import CONTEXT_FILE, DECODER_FILE
from wetread.language.captions.anatomy import learn_region_masks
from wetread.language.captions.concepts import CT, MRI
from wetread.language.captions.rules import satisfies_caption_rules
from wetread.language.vocabulary import END_ID, SPECIAL_TOKENS, split_words
from wetread.recipes.recipe import load_recipe

WORDS = [
    *SPECIAL_TOKENS,
    "<unknown>",
    *split_words("CT MRI of the liver kidney mass woman 5 cm ( ) , axial coronal knee"),
]


def create_writer(tables, *settings, **fields):
    """A decoder whose scores depend on the figure, which is a number, and on the last token."""

    def step(_, inputs):
        scores = tables[inputs["state"], inputs["tokens"]]
        return [scores - np.log(np.exp(scores).sum(1, keepdims=True)), inputs["state"], None]

    graphs = {
        CONTEXT_FILE: SimpleNamespace(run=lambda _, inputs: [inputs["features"]] * 3),
        DECODER_FILE: SimpleNamespace(run=step),
    }
    recipe = load_recipe(
        "figures", ["captions.decoder=lstm", "writer.max_tokens=16", "captions.conditioned=none", *settings]
    )
    concepts = [ConceptConfig(cui=CT), ConceptConfig(cui=MRI)]
    likely = [WORDS.index("kidney")]
    config = FigureConfig(
        recipe=recipe, version="", concepts=concepts, vocabulary=WORDS, likely_words=likely, **fields
    )
    return CaptionWriter(config, graphs)


def create_inputs(number, kidney=0.0, printed="", **stated_values):
    return CaptionInputs(
        np.array(number), [(CT, MRI)[number % 2]], np.array([kidney], np.float32), printed, stated_values
    )


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_any_decoder_gives_valid_batch_independent_captions(seed, rules, never_ends):
    tables = 3 * np.random.default_rng(seed).standard_normal((3, len(WORDS), len(WORDS)), np.float32)
    tables[..., END_ID] -= 60 * never_ends
    writer = create_writer(tables, f"writer.rules={rules}")
    captions = writer.generate_captions([create_inputs(number) for number in range(3)])
    assert captions == [writer.generate_captions([create_inputs(number)])[0] for number in range(3)]
    assert all(caption and "<" not in caption for caption in captions)
    assert not rules or all(map(satisfies_caption_rules, captions, (CT, MRI, CT)))


def test_probable_and_printed_words_decide_close_choice():
    tables = np.full((1, len(WORDS), len(WORDS)), -30, np.float32)
    for text, score in (("<start> CT of the liver . <end>", 0), ("the kidney .", -0.3)):
        token_ids = list(map(WORDS.index, text.split()))
        tables[0, token_ids[:-1], token_ids[1:]] = score
    captions = create_writer(tables).generate_captions(
        [create_inputs(0), create_inputs(0, kidney=0.4), create_inputs(0, printed="J. SMITH\nLT KIDNEY")]
    )
    assert captions == ["CT of the liver.", "CT of the kidney.", "CT of the kidney."]


def test_caption_agrees_with_stated_attributes_and_keeps_one_region():
    tables = np.full((1, len(WORDS), len(WORDS)), -30, np.float32)
    for text, score in (
        ("<start> axial CT of the liver , knee . <end>", 0),
        ("<start> coronal CT", -1),
        ("liver .", -1),
        ("the knee", -2),
    ):
        token_ids = list(map(WORDS.index, text.split()))
        tables[0, token_ids[:-1], token_ids[1:]] = score
    training_captions = {
        "abdomen": "axial coronal CT of the liver , .",
        "lower limb": "axial coronal CT of the knee , .",
    }
    masks = learn_region_masks(
        [list(map(WORDS.index, text.split())) for text in training_captions.values()],
        [frozenset({region}) for region in training_captions],
        len(WORDS),
    )
    assert create_writer(tables).generate_captions([create_inputs(0)]) == ["Axial CT of the liver, knee."]
    figures = [create_inputs(0), create_inputs(0, region="lower limb"), create_inputs(0, plane="coronal")]
    assert create_writer(tables, region_masks=masks).generate_captions(figures) == [
        "Axial CT of the liver.",
        "Axial CT of the knee.",
        "Coronal CT of the liver.",
    ]
