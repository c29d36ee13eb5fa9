"""Read DICOM headers and pixel data."""
