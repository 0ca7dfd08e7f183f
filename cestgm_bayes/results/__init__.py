"""Reading a posterior."""
