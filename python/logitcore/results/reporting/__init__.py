"""Tables and equations for a manuscript."""
