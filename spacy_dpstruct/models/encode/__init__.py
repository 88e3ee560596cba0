"""Encoders: vectors of tokens in their context."""
