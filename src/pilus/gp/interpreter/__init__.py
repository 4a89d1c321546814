"""Programs as arrays, and the compiled interpreter that runs them."""
