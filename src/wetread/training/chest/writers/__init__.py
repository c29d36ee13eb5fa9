"""Train the writers of chest reports."""
