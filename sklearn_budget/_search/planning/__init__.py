"""Which fits to make next, from the ledger and the budget left: no clock, data or process."""
