"""Annotating more text than one process can: shards, and Ray."""
