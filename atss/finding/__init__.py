"""Finding real aircraft in scenes with a detector, and teaching one from labelled images."""
