"""Which fits to make next, from the history and the budget left: no clock, data or process."""
