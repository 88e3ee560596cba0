"""The spaCy components: one trainable pipe, a thin class for each factory, and the factories."""
