"""Stage 6: image files, label files and the record of a run."""
