"""Ridge and logistic regression, solved exactly by way of sketches."""
