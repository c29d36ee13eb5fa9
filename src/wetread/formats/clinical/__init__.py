"""What the clinical documents share, and the formats that only the service sends."""
