"""Decide whether text is English that the labeler can read, so that other text is never called normal."""

from wetread.language.labeler.lexicon.terms import Lexicon, Term
from wetread.language.labeler.lexicon.tokenizer import parse_word_set

# Frequent words of chest reports that are in no phrase of the lexicon, normalized.
_COMMON_WORDS = parse_word_set("""
    about accentuated acromioclavicular adequate adjacent aerated aeration agree airway amount anterior
    appropriate approximately arthritic ascending associated asymmetric atherosclerosis atherosclerotic
    atrial attending atypical azygo base bilaterally bowel bronchovascular bullet cabg calcific calcified
    cavoatrial cervical characterization cholecystectomy clavicle compared compartment confluent considering
    consist convincing coronary cortical critical curvature date decubitus dedicated degenerative dense
    descending described developed developing dextroscoliosis diagnosis diameter dictated diffuse disc
    distal doctor documented dual early ectasia ectatic electronically elevated elevation endplate
    engorgement epicardial erect etiology eventration exaggerated expanded expected extensive external
    factor few field final flattened flattening followup formation fourth fragment fusion given greater
    habitus head helpful hemithorax hiatal high humeral humerus hyperlucent hypoinflated hypoinflation
    include including increasing indicate indicated inflammatory inflated injury internal involving
    irregular irregularity junction known kyphosis kyphotic level levoscoliosis limited lingula lingular
    lobar lordotic low lucency marker measuring medial mid middle midlung midthoracic most multilevel
    multiple noncalcified nonspecific normally note notification numerous obscuration obscured obtained
    osteopenia osteophyte otherwise outline outside over overall overlie overly overlying overt paratracheal
    parenchyma pathology patient pectus pelvis performed personally platelike please posterior postoperative
    postsurgical preoperative primary primordial project projecting projection proximal quadrant radiologist
    recommended redemonstration referral region relative relatively resident retraction retrosternal
    reviewed rotation round rounded satisfactory scan scattered sclerotic scoliosis see segment setting
    several sided signed similar single specifically spondylosis stent stomach structure subsegmental subtle
    superimposed supine suprahilar suture svc symmetric technical technique thank thoracolumbar thorax
    through throughout time today top tortuosity tortuous two typical under underlying unfolding view
    warning would xxxx you zone""")
_MIN_KNOWN_FRACTION = 0.6  # of the whole text
_MIN_CLAUSE_KNOWN_FRACTION = 0.3
_MIN_UNKNOWN_WORD_COUNT = 3  # in a clause that is judged alone
_LAST_LATIN_LETTER = "\u024f"
_MIN_WORD_LENGTH = 3  # shorter words, such as "no", "a" and "in", occur in many languages


def is_english(clauses: list[list[Term]], lexicon: Lexicon) -> bool:
    """Return whether most words of `clauses` are known, and no clause consists mostly of unknown words."""
    distinct_words = {word for clause in clauses for term in clause for word in term.words}
    unknown_words = {
        word
        for word in distinct_words - lexicon.vocabulary - _COMMON_WORDS
        if len(word) >= _MIN_WORD_LENGTH and word.isalpha()
    }
    if not unknown_words:
        return True
    word_count = unknown_count = 0
    for clause in clauses:
        words = [
            word for term in clause for word in term.words if len(word) >= _MIN_WORD_LENGTH and word.isalpha()
        ]
        unknown = [word for word in words if word in unknown_words]
        if any(word[0] > _LAST_LATIN_LETTER for word in unknown):
            return False
        known_fraction = 1 - len(unknown) / max(len(words), 1)
        if len(unknown) >= _MIN_UNKNOWN_WORD_COUNT and known_fraction < _MIN_CLAUSE_KNOWN_FRACTION:
            return False
        word_count += len(words)
        unknown_count += len(unknown)
    return unknown_count <= (1 - _MIN_KNOWN_FRACTION) * word_count
