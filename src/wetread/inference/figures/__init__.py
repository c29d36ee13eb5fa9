"""Run a figure model: attributes and concepts from logits, and a caption that agrees with them."""
