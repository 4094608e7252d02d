"""Each slice of a job has an inventory with only its own hosts."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api import patient_api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance import cluster_claim, leases
from support.approving import SLICE, Run, nodes
from support.planning import named

GPU = {"nvidia.com/gpu.present": "true"}
OPERATORS = {"gpu_driver_source": "operator"}
MIXED = {"a": OPERATORS, "b": {}, "c": OPERATORS, "d": {}}
SHARED = {"a": {"gpu_sharing_replicas": 2}, "b": {"gpu_sharing_replicas": 4}, "c": {}, "d": {}}


def part(hosts, names):
    return {name: hosts[name] for name in names}


@pytest.mark.parametrize("hosts", [MIXED, SHARED], ids=["sources", "replicas"])
def test_under_a_whole_plan_all_slices_want_its_release(hosts):
    whole = Run("plan", hosts, job=SLICE)
    for names in ("ac", "bd"):
        run = whole.then("provision", part(hosts, names), job=SLICE)
        assert (run.codes, run.plan["warnings"]) == ([], [])
        assert run.plan["values"] == whole.plan["values"]
        assert set(run.desired.labels_after) <= {f"nodes/{name}" for name in names}


def test_the_slice_that_brings_the_operators_driver_first_opts_out_the_other_slices_nodes():
    whole = Run("plan", MIXED)
    labels = whole.then("provision", part(MIXED, "ac"), job=SLICE).desired.labels
    assert labels == whole.desired.labels and labels["nodes/b"]["nvidia.com/gpu.deploy.driver"] == "false"


@pytest.mark.parametrize("job", [SLICE, {"awx_job_id": 3, "awx_job_launch_type": "relaunch"}])
@pytest.mark.parametrize("labels", [{}, GPU])
def test_without_a_whole_plan_a_slice_does_not_bring_the_operators_driver(job, labels):
    run = Run("provision", part(MIXED, "ac"), nodes(labels=labels), job)
    assert run.codes == ["needs_whole_plan"] and run.said.startswith("['b', 'd']")
    assert Run("provision", MIXED, nodes(labels=labels), job).codes == []
    assert Run("provision", part(MIXED, "ac"), nodes(labels=labels)).codes == []


def test_slices_with_host_drivers_agree_without_a_plan():
    first, second = (Run("provision", names, nodes(labels=GPU), SLICE) for names in ("ac", "bd"))
    assert first.codes == second.codes == [] and first.claim == second.claim
    assert "another slice's" in first.plan["warnings"][0]["fix"]


def test_a_slice_does_not_undo_an_earlier_one():
    first = Run("provision", part(SHARED, "ac"), job=SLICE)
    found = nodes() | {"last_step": first.claim | {"turn": "1"}}
    assert Run("provision", part(SHARED, "bd"), found, SLICE).codes == ["release_contested"]
    assert Run("provision", part(SHARED, "bd"), found, SLICE | {"awx_workflow_job_id": 8}).codes == []


def test_a_percentage_is_of_the_fleet():
    half = {"gpu_max_unavailable": "50%"}
    assert Run("plan", "abcd", **half).then("provision", "a", job=SLICE, **half).limit == 2
    assert Run("provision", "a", nodes(labels=GPU), SLICE, **half).limit == 1


def test_okds_pools_need_one_run():
    def edit(plan):
        plan.okd.steps = named("wait for pool gpu")

    whole = Run("plan", "abcd", edit=edit)
    assert whole.then("provision", "ac", job=SLICE, edit=edit).codes == ["needs_whole_plan"]
    assert whole.then("provision", "abcd", job=SLICE, edit=edit).codes == []
    limited = Run("plan", "ab", left_out="cd", edit=edit)
    assert limited.then("provision", "ab", left_out="cd", job=SLICE, edit=edit).codes == []


@pytest.mark.parametrize(("limit", "codes"), [(1, []), (2, ["needs_whole_plan"])])
def test_two_slices_do_not_reboot_talos_control_planes_together(limit, codes):
    def edit(plan):
        plan.nodes[0].disruption, plan.nodes[0].talos = "reboot", {"control_plane": True}

    found = nodes(labels=GPU | {"node-role.kubernetes.io/control-plane": ""})
    assert Run("provision", "a", found, SLICE, edit=edit, gpu_max_unavailable=limit).codes == codes


class OneLease:
    """The API's side of a Lease, with a clock that each sleep moves on."""

    outages = 0

    def __init__(self, monkeypatch):
        self.stored, self.now, self.said, self.meanwhile = None, 0, [], lambda: None
        self.say = self.said.append
        monkeypatch.setattr(leases.time, "monotonic", lambda: self.now)
        monkeypatch.setattr(patient_api.time, "sleep", self.sleep)

    def sleep(self, seconds):
        self.now += seconds
        self.meanwhile()

    def get(self, _path):
        return self.stored

    def call(self, _method, _path, body, **_query):
        self.patch(None, body)

    def patch(self, _path, body):
        version = self.stored and self.stored["metadata"]["resourceVersion"]
        if body["metadata"].get("resourceVersion") != version:
            raise ClusterError("cluster_error", "Conflict.", status=409)
        self.stored = body | {"metadata": body["metadata"] | {"resourceVersion": f"{version}1"}}

    @property
    def lease(self):
        return leases.read(self, leases.CLUSTER)

    def take(self, run, wish, seen=None):
        cluster_claim.take(self, run, {"wish": wish, "workflow": None, "seen": seen}, 600, lambda: None)


@pytest.fixture
def api(monkeypatch):
    found = OneLease(monkeypatch)
    found.take("first", "same")
    return found


def test_the_second_run_waits_for_as_long_as_the_first_is_at_work(api):
    api.meanwhile = lambda: (
        leases.write(api, api.lease, "first") if api.now < 200 else cluster_claim.release(api, "first")
    )
    api.take("second", "same")
    assert api.lease.holder == "second" and 200 <= api.now < 210 and "waiting for run first" in api.said[0]


def test_the_wait_has_an_end(api):
    api.meanwhile = lambda: leases.write(api, api.lease, "first")
    with pytest.raises(ClusterError, match="more than 600 seconds"):
        api.take("second", "same")


def test_a_killed_runs_lease_is_taken_over(api):
    api.take("second", "other", api.lease.notes["turn"])
    assert api.lease.holder == "second" and leases.DURATION_SECONDS <= api.now < 50


def test_a_plan_from_before_the_end_of_another_wish_is_not_applied(api):
    during = api.lease.notes["turn"]
    cluster_claim.release(api, "first")
    for seen in (None, during):
        with pytest.raises(ClusterError, match="Since this plan was made"):
            api.take("second", "other", seen)
    assert api.lease.holder is None
    api.take("second", "other", api.lease.notes["turn"])
    assert api.lease.holder == "second"
