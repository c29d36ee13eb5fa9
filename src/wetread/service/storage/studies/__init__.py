"""Operations on stored studies: intake, reviews, triage, search and quality statistics."""
