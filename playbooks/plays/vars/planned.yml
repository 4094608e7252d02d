---
# Every host that was planned holds the fleet's plan; --limit may have left out any one of them.
__gpu_site_plan: >-
  {{ groups.gpu_nodes | default([]) | map('extract', hostvars)
     | selectattr('__gpu_plan_fleet', 'defined') | map(attribute='__gpu_plan_fleet') | first | default({}) }}
