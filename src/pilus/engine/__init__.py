"""The one generation loop with its protocols, state, stops, workers and checkpoints."""
