"""Word overlap against worked examples, plain definitions and a published result."""

import math
import re
import string
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer

from wetread.datasets import read_dataset
from wetread.errors import WetreadError
from wetread.metrics import IMAGECLEF, PLAIN, constant_baseline, r2gen_protocol, tokenize, word_overlap
from wetread.metrics.overlap import paper_precisions
from wetread.metrics.text.wordnet import get_synonyms
from wetread.tables import read_table

texts = st.lists(st.sampled_from("abcd"), max_size=12).map(" ".join)
pairs = st.lists(st.tuples(texts, texts), min_size=2, max_size=6)


def count_ngrams(text, n):
    tokens = tokenize(text)
    return Counter(tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1))


def test_tokenize_marks_sentence_ends():
    tokens = tokenize("Right-sided 1.5 cm mass (XXXX), and/or scar.\nNo edema")
    assert " ".join(tokens) == "right-sided 15 cm mass xxxx andor scar . no edema ."
    assert tokenize("no edema . clear .") == tokenize("No edema.  Clear..")
    assert tokenize("Clear. .") == ["clear", ".", "."]
    assert tokenize(" ") == []


def test_imageclef_protocol_cleans_captions():
    caption = "T2-weighted MRI (1.5 T): Meniere\u2019s, 3\u00d74 mm."
    assert (
        IMAGECLEF.clean(caption) == "tnumberweighted mri numbernumber t meniere\u2019s number\u00d7number mm"
    )
    assert (
        " ".join(IMAGECLEF.tokenize_reference(caption))
        == "tnumberweighted mri numbernumber t meniere s number number mm"
    )


captions = st.text("aAb 1\u0663.-_\u00e9\u0130\u2013\n", max_size=20)


@given(captions, captions)
def test_rouge_1_matches_rouge_score(prediction, reference):
    cleaned = (
        "".join(c for c in re.sub(r"\d+", "number", text.lower()) if c not in string.punctuation)
        for text in (reference, prediction)
    )
    expected = RougeScorer(["rouge1"]).score(*cleaned)["rouge1"].fmeasure
    assert word_overlap([prediction], [reference], IMAGECLEF).scores()["ROUGE-1"] == pytest.approx(expected)


def test_get_synonyms_finds_base_forms():
    assert {"big", "large"} <= get_synonyms("big")
    assert "lung" in get_synonyms("lungs")
    assert "foot" in get_synonyms("feet")
    assert get_synonyms("xxxx") == set()


RELATED_WORDS = "big large great bigger lung lungs clear cleared open feet foot"
related = st.lists(st.sampled_from(RELATED_WORDS.split()), max_size=12)


@given(related, related)
def test_meteor_matches_nltk(prediction, reference):
    def synsets(word):
        lemmas = [SimpleNamespace(name=other.__str__) for other in get_synonyms(word)]
        return [SimpleNamespace(lemmas=lambda: lemmas)]

    expected = single_meteor_score(reference, prediction, wordnet=SimpleNamespace(synsets=synsets))
    assert word_overlap([" ".join(prediction)], [" ".join(reference)], IMAGECLEF).meteor == pytest.approx(
        [expected]
    )


def test_meteor_aligns_words_stems_and_synonyms():
    # Five links (the, lungs, are, clear, big) in two chunks, between 6 words and 5.
    overlap = word_overlap(["the lungs are clear and big"], ["the lung are cleared great"], IMAGECLEF)
    assert overlap.scores()["METEOR-NLTK"] == pytest.approx(
        5 / (0.9 * 5 + 0.1 * 6) * (1 - 0.5 * (2 / 5) ** 3)
    )


def test_paper_precisions_truncate_prediction():
    words = [f"w{letter}{other}" for letter in "abcde" for other in "abcdefgh"]
    draft = " ".join([*words[:10], *["x"] * 20, *words[10:]])
    scores = paper_precisions([draft], [" ".join(words[:20])])
    assert scores == pytest.approx({f"paper BLEU-{n}": (11 - n) / (31 - n) for n in range(1, 6)})
    short = paper_precisions([draft], [" ".join(words)], IMAGECLEF)
    assert short["paper BLEU-1"] == pytest.approx(10 / 30 * math.exp(1 - 40 / 30))
    assert set(paper_precisions([""], ["a"]).values()) == {0}


def test_r2gen_protocol_masks_and_truncates_references():
    protocol = r2gen_protocol(["Clear lungs."] * 2 + ["Clear."])
    assert protocol.tokenize_reference("Clear lungs") == ["clear", "<unk>", "."]
    assert protocol.tokenize_reference("clear " * 80) == ["clear"] * 59
    assert len(PLAIN.tokenize_reference("clear " * 80)) == 81


def test_word_overlap_worked_example():
    scores = word_overlap(["a b c d"], ["a b c x d y"]).scores()
    brevity = math.exp(1 - 7 / 5)
    assert scores["BLEU-1"] == pytest.approx(brevity)
    assert scores["BLEU-3"] == pytest.approx(brevity * (2 / 4 * 1 / 3) ** (1 / 3))
    assert scores["ROUGE-L"] == pytest.approx(2.44 * 5 / 7 / (5 / 7 + 1.44))
    assert math.isnan(scores["CIDEr-D"])


def test_word_overlap_of_perfect_and_empty_predictions():
    references = ["a b c d", "e f g h"]
    assert list(word_overlap(references, references).scores().values()) == pytest.approx(
        [1] * 7 + [1 - 0.5 / 5**3, 10]
    )
    assert set(word_overlap(["", ""], references).scores().values()) == {0}


@given(pairs)
def test_word_overlap_matches_definitions(pairs):
    predictions, references = zip(*pairs, strict=True)
    overlap = word_overlap(predictions, references)
    for row, (prediction, reference) in enumerate(pairs):
        predicted_tokens, reference_tokens = tokenize(prediction), tokenize(reference)
        cosines = 0
        for n in range(1, 5):
            predicted, expected = count_ngrams(prediction, n), count_ngrams(reference, n)
            assert overlap.matches[row, n - 1] == (predicted & expected).total()
            document_frequency = Counter(gram for text in references for gram in count_ngrams(text, n))
            idf = {
                gram: math.log(len(pairs) / max(document_frequency[gram], 1)) for gram in predicted | expected
            }
            norms = math.prod(math.hypot(*(side[g] * idf[g] for g in side)) for side in (predicted, expected))
            cosines += sum(min(predicted[g], expected[g]) * expected[g] * idf[g] ** 2 for g in predicted) / (
                norms or 1
            )
        penalty = math.exp(-((len(predicted_tokens) - len(reference_tokens)) ** 2) / 72)
        cider = 10 * cosines / 4 * penalty if len(set(references)) > 1 else math.nan
        assert overlap.cider_d[row] == pytest.approx(cider, nan_ok=True)

        table = np.zeros((len(predicted_tokens) + 1, len(reference_tokens) + 1))
        for i, j in np.ndindex(len(predicted_tokens), len(reference_tokens)):
            table[i + 1, j + 1] = max(
                table[i, j] + (predicted_tokens[i] == reference_tokens[j]), table[i, j + 1], table[i + 1, j]
            )
        rouge = 2.44 * table[-1, -1] / (len(predicted_tokens) + 1.44 * len(reference_tokens) or 1)
        assert overlap.rouge_l[row] == pytest.approx(rouge)
        assert overlap.matches[row, 4] == (count_ngrams(prediction, 5) & count_ngrams(reference, 5)).total()


@given(pairs)
def test_word_overlap_sample_equals_direct_scores(pairs):
    sampled = word_overlap(*zip(*pairs, strict=True)).scores(np.array([1, 1, 0]))
    direct = word_overlap(*zip(pairs[1], pairs[1], pairs[0], strict=True)).scores()
    for name in sampled.keys() - {"CIDEr-D"}:
        assert sampled[name] == pytest.approx(direct[name])


@given(pairs)
def test_word_overlap_per_row_equals_single_row_scores(pairs):
    overlap = word_overlap(*zip(*pairs, strict=True))
    row_scores = {name: values[1] for name, values in overlap.per_row().items()}
    assert row_scores == pytest.approx(overlap.scores(np.array([1])), nan_ok=True)


def test_cider_is_nan_for_identical_references():
    assert math.isnan(word_overlap(["a b", "c"], ["a b", "A b."]).scores()["CIDEr-D"])


@pytest.mark.parametrize("by", ["BLEU-4", "ROUGE-1"])
@given(st.lists(texts, min_size=1, max_size=6))
def test_constant_baseline_finds_best_text(by, corpus):
    for protocol in (r2gen_protocol(corpus), IMAGECLEF):
        score = {text: word_overlap([text] * len(corpus), corpus, protocol).scores()[by] for text in corpus}
        assert score[constant_baseline(corpus, protocol, by)] == pytest.approx(max(score.values()))


def test_overlap_rejects_invalid_input():
    with pytest.raises(WetreadError, match="1 predictions against 2 references"):
        word_overlap(["a"], ["a", "b"])
    with pytest.raises(WetreadError, match="needs training texts"):
        constant_baseline([])
    with pytest.raises(WetreadError, match='got "CIDEr-D"'):
        constant_baseline(["a"], by="CIDEr-D")


def test_word_overlap_matches_published_figures(shared_data):
    dataset = read_dataset(shared_data / "iu-xray")
    protocol = r2gen_protocol(dataset.corpus)
    stored = read_table(shared_data / "iu-xray" / "reference" / "cvt2distilgpt2_test_reports.csv")
    drafts = {row["dicom_id"]: row["report"] for row in stored}
    references = [e.findings for e in dataset.split("test")]

    scores = word_overlap([drafts[e.id] for e in dataset.split("test")], references, protocol).scores()
    values = [round(scores[name], 4) for name in ("BLEU-1", "BLEU-4", "ROUGE-L", "CIDEr-D")]
    assert values == [0.4734, 0.1752, 0.3761, 0.6941]

    fixed = word_overlap([constant_baseline(dataset.corpus, protocol)] * 590, references, protocol).scores()
    assert [round(fixed[name], 3) for name in ("BLEU-1", "BLEU-4", "ROUGE-L")] == [0.5, 0.172, 0.363]
