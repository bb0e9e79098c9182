"""Helpers that know nothing about studies."""
