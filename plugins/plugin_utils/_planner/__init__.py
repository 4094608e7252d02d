"""Put the hosts' and the components' decisions together: the whole plan, its order and its approval."""
