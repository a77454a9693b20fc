"""The SimGAN refiner."""
