---
argument_specs:
  main:
    short_description: Private. Write the planned files, and install and hold the planned packages
    options:
      _gpu_packages_work:
        description: One role's share of a node's plan.
        type: dict
        required: true
