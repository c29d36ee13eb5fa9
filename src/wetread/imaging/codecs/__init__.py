"""Decoders of compressed streams and of the image formats other than DICOM."""
