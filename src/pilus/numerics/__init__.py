"""The compiler decorator, random streams and vector math."""
