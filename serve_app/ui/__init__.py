"""The web page on which a product owner labels, retrains and releases."""
