"""Ground drawn by code: the demo's airfield, and the cluttered scenes that the starter detector learns on."""
