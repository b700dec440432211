"""Paper 1: twelve architectures over one embedding, one CNN encoder and one RNN encoder."""
