"""Ways to look at a run: web pages, pipeline diagrams, timelines and dumps.

Each is imported from its own module, so that one does not pay for the libraries of another.
"""
