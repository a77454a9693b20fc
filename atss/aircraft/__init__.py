"""The three sources of aircraft, the catalogue, and chips cut from labels."""
