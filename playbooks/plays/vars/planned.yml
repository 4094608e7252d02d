---
# Every host that was planned holds the fleet's plan; --limit may have left out any one of them.
# The search comes last, as it gathers the variables of all hosts.
__gpu_site_plan: >-
  {{ __gpu_plan_fleet if __gpu_plan_fleet is defined
     else hostvars[groups.gpu_nodes[0]].__gpu_plan_fleet
     if groups.gpu_nodes | default([]) and '__gpu_plan_fleet' in hostvars[groups.gpu_nodes[0]]
     else groups.gpu_nodes | default([]) | map('extract', hostvars)
     | selectattr('__gpu_plan_fleet', 'defined') | map(attribute='__gpu_plan_fleet') | first | default({}) }}
