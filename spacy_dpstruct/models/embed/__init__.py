"""Embeddings: a vector for each token, whatever its neighbours."""
