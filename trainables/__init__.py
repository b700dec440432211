"""Model families: texts in, logits out. Nothing here knows of runs, ensembles or Ray."""
