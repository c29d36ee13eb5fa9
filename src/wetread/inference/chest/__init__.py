"""The chest model: input checks, decisions, locations, measurements, priority and drafts."""
