"""Where aircraft come from: the sources, the catalogue, airframes, and chips cut from real ones."""
