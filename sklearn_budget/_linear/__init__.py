"""Linear models, solved exactly by way of sketches."""
