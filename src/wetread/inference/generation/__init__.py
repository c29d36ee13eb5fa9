"""Autoregressive text generation, for report and caption decoders."""
