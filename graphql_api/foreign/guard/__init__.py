"""The webhook that holds work as it arrives, and the namespaces where it does.

Who is exempt is decided in install/manifests/webhook.yaml, so none of their requests comes here.
"""
