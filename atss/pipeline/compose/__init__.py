"""Stage 5: aircraft painted into tiles, and their labels."""
