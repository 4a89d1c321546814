"""Reading the cities from files, tables and arrays."""
