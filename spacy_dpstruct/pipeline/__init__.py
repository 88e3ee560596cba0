"""The parts of a pipeline that work by rules: noun chunks, an attribute ruler and a lemmatizer.

Pickled Docs name `pipeline.noun_chunks._noun_chunks`, so that module keeps this path.
"""
