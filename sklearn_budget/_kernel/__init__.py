"""Early-stopped kernel boosting."""
