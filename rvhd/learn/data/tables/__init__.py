"""CSV and TSV files, as people save them.

cells    what one cell says: a number, a name or nothing
reader   a file's separator, title rows and header -> Table
numbers  a table's columns as floating point
roles    which columns are the label, numbers, categories and identifiers -> Schema
schema   finds those columns in any table, and gives features and labels
"""
