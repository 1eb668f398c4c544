"""Quadrature, batched roots, argument checks and result records; knows no statistics."""
