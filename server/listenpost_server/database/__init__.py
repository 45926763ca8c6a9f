"""The connection, the base of all tables, and migrations. Tables live with their features."""
