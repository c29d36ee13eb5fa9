import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.language.vocabulary import END_ID, PERIOD_ID, START_ID, Vocabulary, capitalize_sentences
from wetread.recipes.settings import WriterSettings
from wetread.training.data.vocabulary import learn_vocabulary

SENTENCES = ["A 1.5 cm nodule (left), well-defined.", "No effusion; no edema.", "PA/lateral: is it 50%?"]


@pytest.mark.parametrize(
    "settings", [WriterSettings(vocabulary="cased"), WriterSettings(vocabulary="wordpiece", pieces=70)]
)
def test_vocabulary_round_trips_text(settings):
    vocabulary = learn_vocabulary(SENTENCES, settings)
    assert vocabulary.tokens == learn_vocabulary(SENTENCES, settings).tokens

    @given(st.lists(st.sampled_from(SENTENCES)).map(" ".join))
    def check_round_trip(text):
        assert vocabulary.decode(vocabulary.encode(text)) == text

    check_round_trip()


def test_vocabulary_encodes_unknown_word_only_with_subwords():
    subwords = learn_vocabulary(SENTENCES, WriterSettings(vocabulary="wordpiece", pieces=70))
    assert subwords.decode(subwords.encode("No nodules.")) == "No nodules."
    assert Vocabulary.from_texts(SENTENCES).encode("nodules.") == [START_ID, PERIOD_ID, END_ID]


def test_capitalize_sentences_ignores_decimal_point():
    assert capitalize_sentences("no effusion. a 1.5 cm nodule.") == "No effusion. A 1.5 cm nodule."
