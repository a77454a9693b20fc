"""Shapes with height, built from a type's dimensions."""
