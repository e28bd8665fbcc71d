"""The SSH broker: a process of its own, which relays each user to their UAI."""
