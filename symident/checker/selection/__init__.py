"""Check the plain answers: the class of the mechanism, and what complete cases give.

That something holds at every law is read from the graph, or tested as an identity of the tables.
That it fails needs one law: from a lemma where the graph is all that is assumed, and otherwise a
law of the tables or a simulated one.
"""
