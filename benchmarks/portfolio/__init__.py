"""Measuring what each member adds for its seconds, and fitting the order of `best` from that."""
