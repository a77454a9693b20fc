"""The `atss train` commands."""
