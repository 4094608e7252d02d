---
ancestor:
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        Plans, provisions and verifies GPU nodes on the common Linux distributions and container runtimes.
        Predicts and checks every image first, also from saved Nodes.
