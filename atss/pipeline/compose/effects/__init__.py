"""What a manifest may ask for on top of plain aircraft: their state, and the conditions over a tile."""
