"""Code that talks to Kubernetes and Helm. It runs on the controller."""
