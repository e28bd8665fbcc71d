"""How much may run: the tree, and the accounts that work is charged to."""
