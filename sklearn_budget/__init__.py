"""The best scikit-learn model you can have in this much time."""
