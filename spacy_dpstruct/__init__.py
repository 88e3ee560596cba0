"""Exact structured prediction for spaCy."""
