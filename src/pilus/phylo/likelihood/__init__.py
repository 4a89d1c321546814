"""The likelihood of a tree, and raising it: lengths, parameters and subtree moves."""
