"""`BudgetClassifier` and `BudgetRegressor`: a search over families of models, and their blend."""
