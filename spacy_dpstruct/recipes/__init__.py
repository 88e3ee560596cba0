"""The shipped configs and the public corpora, for people who have no clone."""
