"""Prediction only. Nothing here imports the engine, or the families that made the models."""
