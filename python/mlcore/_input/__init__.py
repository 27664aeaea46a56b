"""Reading users' arrays, tables and labels, for every interface."""
