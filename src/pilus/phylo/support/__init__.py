"""Support values for a tree's branches."""
