"""Labelled files: reading, checking and splitting them."""
