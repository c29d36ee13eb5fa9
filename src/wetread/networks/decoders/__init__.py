"""The text decoders: a transformer and an LSTM with attention."""
