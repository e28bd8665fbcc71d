"""The REST routes of Cray's User Access Service, which `cray uas` calls."""
