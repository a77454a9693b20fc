"""Driving the stages on workers, a shard at a time."""
