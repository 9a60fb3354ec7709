"""Ridge regression for many penalties at once, and the choice among them."""
