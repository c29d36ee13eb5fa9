"""Output formats: text, tables, overlay images, the printable page, DICOM SR and FHIR."""
