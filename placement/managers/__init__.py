"""Loops that read a cluster manager's state, solve, and apply the answer."""
