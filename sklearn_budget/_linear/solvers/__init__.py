"""The iterations that minimise one objective, and the choice among them."""
