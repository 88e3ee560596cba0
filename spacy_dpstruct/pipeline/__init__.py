"""Pickled Docs name `pipeline.noun_chunks._noun_chunks`, so that module keeps this path."""
