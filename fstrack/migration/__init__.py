"""Readers for the studies and models that earlier releases stored."""
