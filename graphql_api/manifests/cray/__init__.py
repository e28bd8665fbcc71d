"""The forms of Cray's User Access Service, as another way to write and read definitions."""
