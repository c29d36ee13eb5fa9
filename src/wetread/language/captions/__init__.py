"""The language of figure captions: concepts, attributes, cleaning, and the rules of generated text."""
