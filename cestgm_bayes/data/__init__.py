"""From a table to validated arrays."""
