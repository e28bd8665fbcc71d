"""The part of the schema that PrimeHub defines, with its names, paging and floats."""
