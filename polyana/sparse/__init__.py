"""Sparse loop nests."""
