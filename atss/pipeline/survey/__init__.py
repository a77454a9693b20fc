"""Stage 2: one look at each block of each scene."""
