"""A complete study, and its Python interfaces `FeatureSearchCV` and `Tracker`."""
