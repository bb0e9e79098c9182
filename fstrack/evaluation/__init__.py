"""Cross-validation: the splits, and the fitting of one fold."""
