"""The controller's code on the lab's cluster, called in the test's own process."""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.patient_api import PatientApi
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.release_spec import (
    OPERATOR,
    GpuRelease,
    gpu_chart,
)
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.lookups import Lookups
from lab.paths import CHART, KUBECONFIG

from tools.example_facts import read_settings

from .runner import Runner


def client():
    return PatientApi(dict.fromkeys(CONNECTION) | {"kubeconfig": str(KUBECONFIG)}, 5, print)


def lookups(**variables):
    return Lookups(Runner(), read_settings(**{"gpu_kubeconfig": str(KUBECONFIG)} | variables))


def preview(namespace, values, **variables):
    """Of the operator's release with just these values."""
    found = lookups(gpu_operator_namespace=namespace, gpu_operator_chart=str(CHART), **variables)
    release = gpu_chart(found.settings, OPERATOR)
    desired = GpuRelease(component=OPERATOR, release=release, values_setting="gpu_operator_values")
    desired.compute(values)
    return found.preview(desired, None, {"is_saved": False})
