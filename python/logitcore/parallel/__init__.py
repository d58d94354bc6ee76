"""Execution of many independent tasks: serially, on threads, on processes or on an executor."""
