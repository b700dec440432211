"""Choosing a policy from stored logits, in NumPy alone."""
