"""Porter's stemmer (1980), with the extensions of NLTK's default mode, on which METEOR's values depend.

NLTK itself can take over a second to import, and Snowball's "porter" has none of those extensions.
"""

IRREGULAR_STEMS = {
    "skies": "sky",
    "dying": "die",
    "lying": "lie",
    "tying": "tie",
    "innings": "inning",
    "outings": "outing",
    "cannings": "canning",
}
INVARIANT_WORDS = {"sky", "news", "howe", "proceed", "exceed", "succeed", "inning", "outing", "canning"}


def _parse_rules(rules: str) -> dict[str, str]:
    """Parse space-separated rules, each "suffix:replacement" or a suffix to delete."""
    return {suffix: replacement for suffix, _, replacement in (rule.partition(":") for rule in rules.split())}


# In each step of the algorithm, only the first suffix that a word ends in is tried.
STEP_2_RULES = _parse_rules(
    "ational:ate tional:tion enci:ence anci:ance izer:ize bli:ble entli:ent eli:e ousli:ous ization:ize "
    "ation:ate ator:ate alism:al iveness:ive fulness:ful ousness:ous aliti:al iviti:ive biliti:ble fulli:ful"
)
STEP_3_RULES = _parse_rules("icate:ic ative alize:al iciti:ic ical:ic ful ness")
STEP_4_RULES = _parse_rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


def stem_word(word: str) -> str:
    """Return the stem of a lowercase word."""
    if word in IRREGULAR_STEMS:
        return IRREGULAR_STEMS[word]
    if word in INVARIANT_WORDS or len(word) <= 2:
        return word
    word = _remove_participle_suffix(_remove_plural_suffix(word))
    if word.endswith("y") and len(word) > 2 and _classify_letters(word)[-2] == "c":
        word = word[:-1] + "i"
    if word.endswith("alli") and _compute_measure(word[:-4]):
        word = word[:-2]
    if word.endswith("logi") and _compute_measure(word[:-3]):
        word = word[:-1]
    word = _replace_suffix(word, STEP_2_RULES, min_measure=1)
    word = _replace_suffix(word, STEP_3_RULES, min_measure=1)
    step_4_rules = {"ion": ""} if word.endswith(("sion", "tion")) else STEP_4_RULES
    word = _replace_suffix(word, step_4_rules, min_measure=2)
    if word.endswith("e") and _compute_measure(word[:-1]) and not _is_short_syllable(word[:-1]):
        word = word[:-1]
    if word.endswith("ll") and _compute_measure(word) > 1:
        word = word[:-1]
    return word


def _remove_plural_suffix(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _remove_participle_suffix(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _compute_measure(word[:-3]) else word
    base = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in _classify_letters(base):
        return word
    if base.endswith(base[-1] * 2) and _classify_letters(base)[-1] == "c":
        return base if base[-1] in "lsz" else base[:-1]
    if base.endswith(("at", "bl", "iz")) or _is_short_syllable(base):
        return base + "e"
    return base


def _replace_suffix(word: str, rules: dict[str, str], min_measure: int) -> str:
    for suffix, replacement in rules.items():
        if word.endswith(suffix):
            base = word.removesuffix(suffix)
            return base + replacement if _compute_measure(base) >= min_measure else word
    return word


def _classify_letters(word: str) -> str:
    """Return "v" for each vowel and "c" for each consonant. After a consonant, y is a vowel."""
    classes = ""
    for letter in word:
        is_vowel = letter in "aeiou" or (letter == "y" and classes.endswith("c"))
        classes += "v" if is_vowel else "c"
    return classes


def _compute_measure(word: str) -> int:
    """Return Porter's measure m, the number of vowel-consonant sequences."""
    return _classify_letters(word).count("vc")


def _is_short_syllable(word: str) -> bool:
    """Return whether `word` is one short syllable, such as "hop", after which a final e is kept."""
    classes = _classify_letters(word)
    return classes == "vc" or (classes.count("vc") == 1 and classes.endswith("cvc") and word[-1] not in "wxy")
