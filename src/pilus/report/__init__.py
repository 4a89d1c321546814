"""The HTML page, from sections handed to it."""
