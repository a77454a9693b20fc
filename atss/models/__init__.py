"""AWCA-GAN, GE and the refiner. Takes arrays, so that it runs without the geospatial stack."""
