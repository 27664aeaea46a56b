"""Trees as text, rules, pictures and SQL. Every format starts from a `Description`."""
