"""Tables as people save them: `layout` finds the table among a file's rows, `roles` decides what
each column is for, and `schema` reads those columns from any table."""
