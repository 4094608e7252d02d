---
argument_specs:
  main:
    short_description: Private. Take one node out of service, change it, prove it and give it back
    options:
      __gpu_rolling_pass:
        description: Whether this is the pass before the cluster's change, or the one after it.
        type: str
        choices: [early, late]
        required: true
