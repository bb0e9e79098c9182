"""Records as MLflow runs, and back. No other package imports MLflow."""
