"""Checks that find identifiers, entities, time columns, target leakage and duplicate rows."""
