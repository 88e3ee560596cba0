"""Scorers, calibration and checks of a corpus."""
