"""Learn a report decoder's vocabulary from its training texts."""

from collections.abc import Sequence

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from wetread.language.vocabulary import SPECIAL_TOKENS, SUBWORD_PREFIX, Vocabulary, split_words
from wetread.recipes.settings import WriterSettings


def learn_vocabulary(texts: Sequence[str], settings: WriterSettings) -> Vocabulary:
    """Learn whole words or WordPiece subwords.

    Args:
        texts: The training texts.
        settings: The kind of vocabulary, and the number of pieces.

    Returns:
        The vocabulary. It is the same for the same texts.
    """
    if settings.vocabulary != "wordpiece":
        return Vocabulary.from_texts(texts)
    word_lists = [split_words(text) for text in texts]
    # The trainer numbers these in hash order and breaks ties by number, so they are declared in a fixed
    # order.
    continuation_characters = sorted(
        {SUBWORD_PREFIX + character for words in word_lists for word in words for character in word[1:]}
    )
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.WordPieceTrainer(
        vocab_size=settings.pieces,
        special_tokens=continuation_characters,
        continuing_subword_prefix=SUBWORD_PREFIX,
        show_progress=False,
    )
    tokenizer.train_from_iterator([" ".join(words) for words in word_lists], trainer)
    return Vocabulary([*SPECIAL_TOKENS, *sorted(set(tokenizer.get_vocab()) - set(SPECIAL_TOKENS))])
