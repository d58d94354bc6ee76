"""Maximum-likelihood inference, built on the native Newton solver."""
