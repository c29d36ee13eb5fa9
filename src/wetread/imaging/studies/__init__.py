"""Find image files, group them into studies, and check a study from its headers."""
