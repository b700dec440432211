"""One reader for each format. A reader yields rows with their place in the file, and chooses no columns."""
