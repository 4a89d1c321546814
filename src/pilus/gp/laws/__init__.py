"""The search for laws: nested sums of products of powers, with every constant fitted."""
