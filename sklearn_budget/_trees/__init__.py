"""Boosted trees and forests as plain arrays, and quick ways to predict with them."""
