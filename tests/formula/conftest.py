from support.mixed_table import matrix, table  # noqa: F401
