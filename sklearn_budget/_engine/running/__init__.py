"""Making fits: the only code that knows clocks, processes and joblib."""
