"""The files that results are saved in. docs/saving.md describes the format."""
