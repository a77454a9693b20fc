"""How aircraft are framed for the networks. The code that cuts and pastes needs these without loading torch."""

FILL = 0.84  # of a chip's side, taken by the larger of length and span
REFINER_REACH = 8  # pixels from the aircraft, at which the refiner's say has faded to nothing
