"""All SQL. Each function takes a connection, so that its caller decides what makes one transaction."""
