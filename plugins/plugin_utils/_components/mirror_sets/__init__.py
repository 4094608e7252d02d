"""OpenShift's mirror rules."""
