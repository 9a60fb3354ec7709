"""A small neural network for tables, after RealMLP (Holzmüller, Grinsztajn and Steinwart)."""
