"""One fit of the user's estimator and its scoring, in a worker."""
