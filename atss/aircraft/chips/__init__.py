"""Real aircraft, cut out and turned nose-up."""
