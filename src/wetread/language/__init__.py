"""Text without networks: the report labeler, draft reports, captions and vocabularies."""
