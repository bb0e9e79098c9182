"""Results derived from finished trials. No module in this package fits a model."""
