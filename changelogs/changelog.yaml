---
ancestor:
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        Plans, provisions and verifies GPU nodes on Debian 12 and Ubuntu 22.04 and 24.04 with containerd.
        Predicts and checks every image first, also from saved Nodes.
