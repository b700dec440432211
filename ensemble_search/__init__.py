"""Train many intent classifiers, find the ensemble worth shipping, and serve it."""
