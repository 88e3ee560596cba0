"""Annotating more text than one process can: shards, and the workers that take them."""
