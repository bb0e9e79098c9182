"""The options of a study, and their validation."""
