"""The front door: minimize, maximize, ask and tell, and their results."""
