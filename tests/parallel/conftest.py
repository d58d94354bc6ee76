from support.study_table import table  # noqa: F401
