"""The Ray Serve application that hosts a model."""
