"""Questions about the whole rule, answered from the model alone."""
