"""Stage 3: where every aircraft stands, and which tiles show it."""
