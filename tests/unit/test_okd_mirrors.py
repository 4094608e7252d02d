"""Where OpenShift's nodes pull from, and the mirror sets that a plan adds."""

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.mirror_sets import routes as mirror_routes
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images.uses import Use
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import reader as saved_file
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import images as image_checking
from support.openshift import DIGEST, DIGESTS, POLICY, TAGS, Plan, Registries, cluster_of, rule, stream, version
from support.saved_nodes import node

from tools.example_facts import read_settings

BY_TAG, BY_DIGEST = "r.example/gpu/driver:1", f"r.example/gpu/driver@{DIGEST}"
NODES = [node("a", "rhcos4.17"), node("b", "rhcos4.17")]
MIRRORS = {"gpu_registry_mirrors": {"r.example": "m.example/r"}}
OURS = "gpufleet-mirrors"


def places(ref, *rules):
    return mirror_routes.route(mirror_routes.table(rules), ref).mirrors


@pytest.mark.parametrize(
    ("kind", "ref", "expected"),
    [
        (TAGS, BY_TAG, ["m.example/driver:1"]),
        (TAGS, "r.example/gpu/driver", ["m.example/driver:latest"]),
        (TAGS, BY_DIGEST, []),
        (TAGS, f"{BY_TAG}@{DIGEST}", []),
        (DIGESTS, f"{BY_TAG}@{DIGEST}", [f"m.example/driver@{DIGEST}"]),
        (DIGESTS, BY_TAG, []),
        (POLICY, BY_DIGEST, [f"m.example/driver@{DIGEST}"]),
        (POLICY, BY_TAG, []),
        (TAGS, "r.example/gpus/driver:1", []),
    ],
)
def test_each_kind_covers_one_way_of_pulling(kind, ref, expected):
    assert places(ref, rule(kind, "r.example/gpu", "m.example")) == expected


def test_only_the_longest_source_counts():
    wide = rule(TAGS, "r.example", "wide.example")
    assert places(BY_TAG, wide, rule(TAGS, "r.example/gpu/driver", "n.example/d")) == ["n.example/d:1"]
    assert places(BY_TAG, wide, rule(DIGESTS, "r.example/gpu", "n.example")) == []
    assert places(BY_TAG, wide, rule(DIGESTS, "r.example/gpu", never=True)) == ["wide.example/gpu/driver:1"]


@pytest.mark.parametrize(
    ("ref", "expected"),
    [("a.b.example/x:1", ["m.test/x:1"]), ("example/x:1", []), ("a.test/b.example/x:1", []), ("a.examples/x:1", [])],
)
def test_a_wildcard_stands_for_hosts(ref, expected):
    assert places(ref, rule(TAGS, "*.example", "m.test")) == expected


@pytest.mark.parametrize(
    ("lists", "order"), [(["bc", "ab"], "abc"), (["cb"], "cb"), (["c", "a"], "ac"), (["ab", "ba"], "abr")]
)
def test_several_objects_give_one_order(lists, order):
    rules = [rule(TAGS, "r.example", *(f"{name}.example" for name in names)) for names in lists]
    assert "".join(place[0] for place in places(BY_TAG, *rules)) == order.removesuffix("r")


def vet(ref, rules, statuses=None, **variables):
    registries, cluster = Registries(statuses), cluster_of([*NODES, version(), *rules])
    uses = [Use(ref, "OS layer", "gpu_okd_image", ("a",))]
    return image_checking.vet(registries.under(read_settings(**variables)), cluster, uses), registries.rounds


def test_the_first_mirror_that_has_it_answers_and_the_source_is_left_alone():
    rules = [rule(TAGS, "r.example/gpu", "a.example", "b.example", "c.example")]
    work, rounds = vet(BY_TAG, rules, {"a.example": "unreachable"})
    assert (work.blockers, work.warnings, work.images[0]["pulled_from"]) == ([], [], "b.example/driver:1")
    assert rounds == [[f"{name}.example/driver:1" for name in "abc"]]


def test_a_pull_that_falls_through_to_the_source_is_a_warning():
    work, rounds = vet(BY_TAG, [rule(TAGS, "r.example/gpu", "m.example")], {"m.example": "missing"})
    assert (work.blockers, work.images[0]["status"], rounds[1]) == ([], "present", [BY_TAG])
    assert "fails in a disconnected cluster" in work.warnings[0].message


@pytest.mark.parametrize("never", [True, False])
def test_an_image_that_the_mirror_lacks_is_missing_there(never):
    statuses = {"m.example": "missing", "r.example": "present" if never else "unreachable"}
    work, rounds = vet(BY_TAG, [rule(TAGS, "r.example/gpu", "m.example", never=never)], statuses)
    (blocker,) = work.blockers
    assert (blocker.code, len(rounds)) == ("image_missing", 1 if never else 2)
    assert blocker.message.startswith("m.example/driver:1 does not exist")
    assert f"Copy {BY_TAG} there" in blocker.fix


def test_a_mirror_that_refuses_the_controller_is_not_taken_for_empty():
    rules = [rule(TAGS, "r.example/gpu", "a.example", "b.example", never=True)]
    (blocker,) = vet(BY_TAG, rules, {"a.example": "missing", "b.example": "denied"})[0].blockers
    assert (blocker.code, "login for b.example" in blocker.fix) == ("image_denied", True)


@pytest.mark.parametrize("mode", ["strict", "skip"])
def test_a_barred_source_with_mirrors_only_for_digests_leaves_a_tag_nowhere(mode):
    work, rounds = vet(BY_TAG, [rule(DIGESTS, "r.example", "m.example/r", never=True)], gpu_image_check=mode)
    (blocker,) = work.blockers
    assert (blocker.code, rounds) == ("image_not_mirrored", [])
    assert all(
        part in blocker.message for part in ("ImageDigestMirrorSet site", "only pulls by digest", "NeverContact")
    )
    assert '"r.example": "m.example/r"' in blocker.fix


def test_an_asked_for_mirror_is_checked_and_not_the_source():
    work, rounds = vet(BY_TAG, [], {"m.example": "missing"}, **MIRRORS)
    assert ([found.code for found in work.blockers], rounds) == (["image_missing"], [["m.example/r/gpu/driver:1"]])


def sets(refs, rules=(), release="4.17.3", nodes=NODES, live=None, will_apply=True, found=None, **variables):
    cluster = cluster_of([*nodes, version(release), *rules]) | (live or {})
    settings = read_settings(**MIRRORS | {"gpu_allow_reboot": True} | variables)
    entries, plan = [{"ref": ref, "pulled_from": found} for ref in refs], NodePlan("a", platform="okd")
    work = image_checking.plan_mirrors(settings, cluster, [plan], entries, will_apply)
    made = {each["kind"]: next(iter(each["spec"].values())) for each in work.actions.get("mirror_sets", [])}
    return work, made, plan.disruption


ENTRY = {"source": "r.example/gpu/driver", "mirrors": ["m.example/r/gpu/driver"]}


def test_digests_get_a_rule_for_their_repository_without_a_drain():
    work, made, disruption = sets([BY_DIGEST, "other.example/x:1", "m.example/r/y:1"], gpu_allow_reboot=False)
    assert (made, disruption, work.blockers, work.warnings) == ({DIGESTS: [ENTRY]}, "none", [], [])


def test_tags_drain_the_cluster_and_so_need_consent():
    work, made, disruption = sets([BY_TAG, BY_DIGEST])
    assert (made, disruption) == ({TAGS: [ENTRY], DIGESTS: [ENTRY]}, "drain")
    assert [found.code for found in work.warnings] == ["mirror_drains_nodes"]
    (blocker,) = sets([BY_TAG], gpu_allow_reboot=False)[0].blockers
    assert (BY_TAG in blocker.message, "gpu_allow_reboot=true" in blocker.fix) == (True, True)
    alone, _made, disruption = sets([BY_TAG], nodes=NODES[:1], gpu_allow_reboot=False)
    assert (alone.blockers, disruption) == ([], "none")


@pytest.mark.parametrize(
    "rules",
    [
        [],
        [rule(DIGESTS, "r.example", "site.example", never=True)],
        [rule(TAGS, "*.example", "site.test"), rule(POLICY, "r.example/gpu", "site.example")],
        [rule(TAGS, "r.example/gpu/driver", "site.example/d")],
    ],
)
def test_new_rules_serve_the_images_take_nothing_away_and_settle(rules):
    made = sets([BY_DIGEST, BY_TAG], rules)[0].actions["mirror_sets"]
    for ref in (BY_TAG, BY_DIGEST):
        assert {f"m.example/r/{ref.partition('/')[2]}", *places(ref, *rules)} == set(places(ref, *rules, *made))
        before, after = (mirror_routes.route(mirror_routes.table(each), ref) for each in (rules, rules + made))
        assert before.scope.is_blocked == after.scope.is_blocked
    assert places("r.example/gpu/other:1", *rules, *made) == places("r.example/gpu/other:1", *rules)
    again = sets([BY_DIGEST, BY_TAG], rules + made)[0]
    assert (again.texts, again.actions) == ([], {})


def test_a_digest_joins_a_wide_source_only_as_far_as_the_user_asked():
    rules = [rule(TAGS, "r.example", "site.example")]
    _work, made, disruption = sets([BY_DIGEST], rules)
    assert (made, disruption) == ({DIGESTS: [{"source": "r.example", "mirrors": ["m.example/r"]}]}, "none")
    _work, made, disruption = sets([BY_DIGEST], rules, gpu_registry_mirrors={"r.example/gpu": "m.example/r/gpu"})
    assert (made[DIGESTS], made[TAGS][0]["mirrors"], disruption) == ([ENTRY], ["site.example/gpu/driver"], "drain")


def test_what_the_clusters_own_mirror_has_needs_no_rule():
    rules = [rule(POLICY, "r.example/gpu", "site.example")]
    assert sets([BY_DIGEST], rules, found=f"site.example/driver@{DIGEST}")[1] == {}
    assert sets([BY_DIGEST], [rule(POLICY, "r.example", "m.example/r")])[1] == {}


def test_our_earlier_rules_stay_and_a_new_mirror_goes_first():
    earlier = rule(DIGESTS, "r.example/gpu/driver", "old.example/d", name=OURS)
    other = {"source": "a.example/x", "mirrors": ["old.example/x"]}
    earlier["spec"]["imageDigestMirrors"].append(other)
    assert sets([BY_DIGEST], [earlier])[1] == {
        DIGESTS: [other, ENTRY | {"mirrors": [*ENTRY["mirrors"], "old.example/d"]}]
    }
    earlier["metadata"]["annotations"] = {"gpufleet.nvidia/format": "2"}
    assert sets([BY_DIGEST], [earlier])[0].blockers[0].code == "record_unreadable"


@pytest.mark.parametrize(
    ("release", "kinds", "chosen"),
    [
        ("4.12.9", [], POLICY),
        ("4.13.0-0.okd-2023-09-30-084937", [], DIGESTS),
        ("4.14.1", [POLICY], POLICY),
        ("4.14.30", [POLICY, DIGESTS], DIGESTS),
        ("4.15.0", [POLICY], DIGESTS),
    ],
)
def test_an_old_cluster_gets_a_policy_and_no_rule_for_tags(release, kinds, chosen):
    work, made, _disruption = sets([BY_DIGEST, BY_TAG], [rule(kind, "q.test", "m.test") for kind in kinds], release)
    assert (made[chosen], TAGS in made) == ([ENTRY], chosen == DIGESTS)
    assert ["oc adm migrate icsp" in found.fix for found in work.blockers] == [True] * (chosen == POLICY)


def test_a_live_cluster_says_itself_which_kinds_it_serves():
    assert list(sets([BY_DIGEST], live={"mirror_rules": {"served": [POLICY], "objects": []}})[1]) == [POLICY]
    assert sets([BY_DIGEST], live={"mirror_rules": {"served": [], "objects": []}})[0].blockers


def test_a_mirrors_login_has_to_be_in_the_global_pull_secret():
    (warning,) = sets([BY_DIGEST], gpu_registries={"m.example": {"username": "u", "password": "p"}})[0].warnings
    assert (warning.code, "global pull secret" in warning.fix) == ("pull_secret_unused", True)


def test_a_mirror_that_the_api_would_reject():
    work, made, _disruption = sets([BY_DIGEST], gpu_registry_mirrors={"r.example": "[::1]:5000/r"})
    assert (made, [found.code for found in work.blockers]) == ({}, ["bad_setting"])


def test_without_the_role_that_applies_them_rules_are_only_asked_for():
    work, made, _disruption = sets([BY_TAG, BY_DIGEST], will_apply=False)
    assert (made, TAGS in work.blockers[0].message, DIGESTS in work.warnings[0].message) == ({}, True, True)


@pytest.mark.parametrize(("paused", "waits"), [(False, True), (True, False)])
def test_a_roll_out_that_was_cut_off_is_awaited_again(paused, waits):
    made = sets([BY_DIGEST])[0].actions["mirror_sets"]
    live = {"openshift": {"pools": {"worker": {"is_settled": False, "paused": paused}}}}
    assert sets([BY_DIGEST], made, live=live)[0].actions.get("mirror_sets") == (made if waits else None)


def test_the_toolkit_is_checked_in_the_mirror_and_gets_its_rule():
    registries = Registries({"quay.io": "unreachable"}, {"KERNEL_VERSION": "5.14.0-427.40.1.el9_4.x86_64"})
    objects = [*NODES, version(), stream("417.94.202410090854-0")]
    planned = Plan(objects, registries, gpu_registry_mirrors={"quay.io": "m.example/quay"})
    assert (planned.blockers, planned.warnings) == ({}, {})
    assert planned.images[f"quay.io/okd/content@{DIGEST}"]["pulled_from"] == f"m.example/quay/okd/content@{DIGEST}"
    assert "quay.io/okd/content to m.example/quay/okd/content" in planned.plan["okd"]["steps"][0]


def test_rules_come_from_a_saved_file_too(tmp_path):
    path, rules = tmp_path / "nodes.yml", [rule(kind, "r.example", "m.example") for kind in (TAGS, DIGESTS, POLICY)]
    rules.append(rule(TAGS, "q.example", "m.example", never=True, name="barred"))
    path.write_text(yaml.safe_dump_all([NODES[0], *rules]))
    assert mirror_routes.objects_of(cluster_of(saved_file.read(path), live=False)) == rules
    path.write_text(yaml.safe_dump_all([NODES[0], rule(TAGS, "", "m.example")]))
    with pytest.raises(Blocked, match=r"ImageTagMirrorSet site .* spec\.imageTagMirrors\.source is missing"):
        saved_file.read(path)
