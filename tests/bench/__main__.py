"""`make bench`: every benchmark, in the lab's sandbox. It exits with 1 if a target is missed."""

import sys

from . import audit_report, converged_site, large_cluster, registry_check, saved_plan, upgrade

# The first measures the peak memory of this process.
BENCHMARKS = audit_report, saved_plan, registry_check, upgrade, large_cluster, converged_site

sys.exit(max(benchmark.main() for benchmark in BENCHMARKS))
