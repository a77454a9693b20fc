"""Labels, and how they are read and matched to their images."""
