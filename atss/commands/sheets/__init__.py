"""The commands that draw one picture."""
