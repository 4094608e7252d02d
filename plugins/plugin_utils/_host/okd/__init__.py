"""OKD and OpenShift, whose driver is a layer of the OS image."""
