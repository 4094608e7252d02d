---
- name: Publish the repositories
  gpufleet.nvidia._packages:
    stage: publish
    folder: "{{ __gpu_mirror_folder }}"
