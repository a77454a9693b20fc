"""Stage 1: everything that a manifest names, opened and checked."""
