"""One mechanism for every kind of definition: store, roles and edits."""
