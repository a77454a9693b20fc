"""Users' own 3D models: reading, working out which way they face, and drawing them from above."""
