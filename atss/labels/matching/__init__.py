"""Matching labels to images: by the name that they give, by their file's own path, or by position on the map."""
