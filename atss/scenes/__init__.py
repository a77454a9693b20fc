"""Rasters, ground geometry, radiometry and the sun."""
