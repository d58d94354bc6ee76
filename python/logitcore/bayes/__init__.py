"""Posterior computations built on the native samplers."""
