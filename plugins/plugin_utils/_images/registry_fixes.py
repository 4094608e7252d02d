"""What to do when a registry does not say whether an image exists."""

from __future__ import annotations

GO_ON = "If the nodes can pull what the controller cannot, set gpu_image_check=warn."
REGISTRY_FIXES = {
    "denied": "A private image and one that does not exist can look alike. Check the name, and the login for {host} in "
    f"gpu_registries. {GO_ON}",
    "rate_limited": "Run again later, give a login for {host} in gpu_registries, or use gpu_registry_mirrors.",
    "unreachable": f"Correct that, or move the images to a registry within reach with gpu_registry_mirrors. {GO_ON}",
}
