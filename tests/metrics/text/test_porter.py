"""The stemmer against NLTK's."""

import json
import lzma

from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from wetread.metrics.text.porter import stem_word
from wetread.metrics.text.wordnet import TABLE_PATH

PIECES = "a e i o y b l ll s ss t w z 1 é at bl iz ed eed ied ies ing ion al li log ful ness ic ent ation ize"


@given(st.lists(st.sampled_from(PIECES.split()), min_size=1, max_size=6).map("".join))
def test_stem_word_matches_nltk_on_generated_words(word):
    assert stem_word(word) == PorterStemmer().stem(word)


def test_stem_word_matches_nltk_on_wordnet():
    parts = json.loads(lzma.decompress(TABLE_PATH.read_bytes())).values()
    words = sorted({word for part in parts for table in part.values() for word in table})[::8]
    words += ["skies", "dying", "innings", "news", "proceed"]
    assert len(words) > 5000
    assert list(map(stem_word, words)) == list(map(PorterStemmer().stem, words))
