"""A tokenizer that is learnt from a treebank."""
