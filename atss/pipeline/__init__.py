"""The stages from a manifest to a dataset: job, survey, plan, render, compose and output, and `run` to drive them."""
