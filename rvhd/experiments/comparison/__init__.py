"""Programs and systems side by side.

comparing, summary, streams  two sides, function by function
tabulating, building, cells  a table: all of its runs, what each is built from, and one run
table, layout                its figures and means; what it shows, with marks and notes
formats, chart               the files that it becomes
"""
