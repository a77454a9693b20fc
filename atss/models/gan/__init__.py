"""AWCA-GAN and GE."""
