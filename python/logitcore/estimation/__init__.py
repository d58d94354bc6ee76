"""The public model functions, which take input data and return a result."""
