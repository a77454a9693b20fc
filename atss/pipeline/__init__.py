"""From a manifest to a dataset: plan, render, compose, export."""
