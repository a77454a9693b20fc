"""Evidence on whether a synthetic dataset is worth training on."""
