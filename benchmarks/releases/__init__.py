"""Jobs released a second by Moorage, beside a bare client that unsuspends the same Jobs."""
