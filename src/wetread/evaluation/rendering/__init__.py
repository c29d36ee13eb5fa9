"""An evaluation as text, tables for a paper, SVG plots or an HTML page."""
