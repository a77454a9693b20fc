"""Files on a disk or in object storage, and the one rule for what may be replaced."""
