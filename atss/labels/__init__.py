"""The label type, and a module for each file format."""
