"""How annotations and their confidences lie on a Doc."""
