"""The PyTorch modules: encoders, heads and decoders.

Attribute names of these modules are tensor names in stored ONNX files and checkpoints, so they cannot change.
A module that is exported returns a dict whose keys are the output names of its graph.
"""
