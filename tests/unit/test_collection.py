"""The collection's metadata and documentation agree with its code."""

import json
import re

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components import device_plugin
from lab.paths import PROJECT
from support import plugin_docs

from tools import variables_page

FILES = {
    "role": "roles/*",
    "module": "plugins/modules/[!_]*.py",
    "filter": "plugins/filter/*.py",
    "inventory": "plugins/inventory/*.py",
}


def names(pattern):
    return {path.stem for path in PROJECT.glob(pattern)}


def test_every_private_module_is_reached_by_its_short_name():
    routed = yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    assert routed == {name[1:]: {"redirect": plugin_docs.PREFIX + name} for name in names("plugins/modules/_*.py")}


def test_every_action_is_described_where_ansible_test_looks():
    assert names("plugins/action/*.py") - names("plugins/modules/*.py") == names("plugins/modules/*.yml")


@pytest.mark.parametrize("kind", FILES)
def test_ansible_doc_reads_everything_and_shows_what_is_public_with_an_example(kind):
    public = plugin_docs.public(kind)
    assert set(plugin_docs.documented(kind)) == set(public) == names(FILES[kind])
    shown = plugin_docs.ansible("ansible-doc", "--type", kind, *(plugin_docs.PREFIX + name for name in public))
    for name in public:
        assert plugin_docs.PREFIX + name in shown.lower()
        assert plugin_docs.PREFIX + name in plugin_docs.example(kind, name)


def test_ansible_doc_lists_no_private_module_or_action():
    """ansible/plugins/list.py passes over YAML files, and names with two underscores. One hides nothing."""
    listed = json.loads(plugin_docs.ansible("ansible-doc", "--list", "--json", plugin_docs.PREFIX.rstrip(".")))
    assert set(listed) == {plugin_docs.PREFIX + name for name in names(FILES["module"])}


def test_a_private_module_says_so_when_it_is_asked_for_by_name():
    private = [plugin_docs.PREFIX + name for name in names("plugins/modules/_*.py")]
    shown = json.loads(plugin_docs.ansible("ansible-doc", "--json", *private))
    assert [name for name in private if not shown[name]["doc"]["short_description"].startswith("Private. ")] == []


def test_the_version_is_the_changelogs_last():
    releases = yaml.safe_load((PROJECT / "changelogs/changelog.yaml").read_text())["releases"]
    assert yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"] == list(releases)[-1]


def test_the_variable_reference_is_current():
    assert variables_page.PAGE.read_text() == variables_page.page(), "Run make docs."


def test_the_variable_reference_has_no_markup_left_and_no_broken_link():
    page = variables_page.page()
    assert not re.findall(r"\b[A-Z]{1,2}\(.*", page)
    links = re.findall(r"\]\(([\w.-]+)#?([\w-]*)\)", page)
    assert len(links) == page.count("](") > 0
    for file, anchor in links:
        headings = re.findall(r"(?m)^#+ (.*)", (PROJECT / "docs" / file).read_text())
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]


def test_the_variable_reference_names_the_pinned_device_plugin():
    assert f"or else {device_plugin.PINNED_VERSION}." in variables_page.section("gpu_operator")


def test_no_variable_is_specified_by_two_roles():
    roles = map(variables_page.entry_points, variables_page.public_roles())
    variables = [name for role in roles for name in role["main"]["options"]]
    assert sorted(variables) == sorted(set(variables))


def test_every_code_in_a_plan_is_in_the_manual():
    source = "".join(path.read_text() for path in (PROJECT / "plugins").rglob("*.py"))
    codes = set(re.findall(r'(?:Finding|Problem|ClusterError|Unresolvable)\(\s*"(\w+)"', source))
    only_while_verifying = {"not_ready", "sample_failed"}
    manual = "".join((PROJECT / "docs" / page).read_text() for page in ("blockers.md", "health.md"))
    assert codes - only_while_verifying - set(re.findall(r"`(\w+)`", manual)) == set()
    assert "no_gpu" in codes
