"""Proofs of how good any answer could be."""
