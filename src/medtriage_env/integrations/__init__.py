"""Adapters for Gymnasium, TRL, verifiers and Inspect. Each needs its own extra."""
