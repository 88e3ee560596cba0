"""Features of tokens as text, and the tables that hold their weights."""
