"""Decides where deep-learning jobs run on a GPU cluster."""
