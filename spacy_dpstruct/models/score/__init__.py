"""Scorers: from word vectors to the scores of a structure's parts."""
