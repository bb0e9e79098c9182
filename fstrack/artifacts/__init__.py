"""Records as files, params, metrics and tags, independent of MLflow."""
