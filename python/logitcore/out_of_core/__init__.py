"""Estimation on a partitioned table, by passes over it and a bounded set of retained rows."""
