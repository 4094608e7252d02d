import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import apt_manager, openpgp
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import containerd
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import grub, kernels, pci
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import operating_system as system
from hypothesis import given, settings
from hypothesis import strategies as st

GRUB = """
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="@DEFAULT@"
fi
function load_video {
  insmod all_video
}
menuentry 'Ubuntu' --class os $menuentry_id_option 'gnulinux-simple' {
	linux	/boot/vmlinuz-6.8.0-100-generic root=/dev/sda1 ro
}
submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced' {
	menuentry 'Linux 6.8.0-100' $menuentry_id_option 'new' {
		linux	/vmlinuz-6.8.0-100-generic ro
	}
	menuentry 'Linux 6.8.0-90' $menuentry_id_option 'old' {
		linux	/vmlinuz-6.8.0-90-generic ro
	}
}
"""


@pytest.mark.parametrize(
    ("default", "grubenv", "build"),
    [
        ("0", "", 100),
        ("1>1", "", 90),
        ("Advanced options>Linux 6.8.0-90", "", 90),
        ("${saved_entry}", "saved_entry=gnulinux-advanced>old\n####", 90),
        ("${saved_entry}", "", 100),
        ("0", "saved_entry=1>1\nnext_entry=\n", 100),
        ("0", "next_entry=1>old\n", 90),
        ("removed", "", 100),
    ],
)
def test_the_kernel_that_grub_boots_next(default, grubenv, build):
    assert grub.default_kernel(GRUB.replace("@DEFAULT@", default), grubenv) == f"6.8.0-{build}-generic"


def test_target_kernels():
    installed = ["6.8.0-9-generic", "6.8.0-90-generic", "6.8.0-100-generic"]
    assert kernels.choose_targets(installed[1], installed, installed[2], "machine") == installed[1:]
    assert kernels.choose_targets("7.0.0-outer", installed, installed[2], "container") == installed


def test_os_release_however_it_is_saved():
    text = '\ufeffID=ubuntu\r\n# note\r\n\r\nVERSION_ID=\'24.04\'  \r\nPRETTY_NAME="A \\"B\\" #1"\r\nODD="open\r\n'
    assert system.parse_assignments(text) == {
        "ID": "ubuntu",
        "VERSION_ID": "24.04",
        "PRETTY_NAME": 'A "B" #1',
        "ODD": "open",
    }


def test_only_physical_nvidia_gpus_count(tmp_path):
    devices = {
        "gpu": "10de 030200",
        "vf": "10de 030200",
        "audio": "10de 040300",
        "switch": "10de 068000",
        "bmc": "1a03 030000",
    }
    for name, description in devices.items():
        (tmp_path / name).mkdir()
        for file, value in zip(("vendor", "class", "device"), [*description.split(), "2330"], strict=True):
            (tmp_path / name / file).write_text(f"0x{value}\n")
    (tmp_path / "vf/physfn").symlink_to("../gpu")
    assert pci.facts(str(tmp_path)) == {
        "gpus": [{"address": "gpu", "device_id": "2330", "bound_to": None}],
        "fabric": "nvswitch",
    }


def test_apt_sources_without_their_credentials():
    one_line = "# deb http://off /\r\ndeb [signed-by=/k.gpg] https://me:s3cret@a/repo/ /\r\ndeb-src http://src x\r\n"
    assert apt_manager.source_locations(one_line, deb822=False) == ["a/repo"]
    stanzas = "Types: deb\nURIs: http://a/\n https://b/$(ARCH)\n\nEnabled: no\nURIs: http://off\n"
    assert apt_manager.source_locations(stanzas, deb822=True) == ["a", "b/$(ARCH)"]


def test_containerd_imports():
    text = '# imports = ["off"]\nimports = [\n  "a/*.toml",  # [why]\n  \'b.toml\',\n]\n'
    assert containerd.imported_patterns(text) == ["a/*.toml", "b.toml"]


@settings(derandomize=True, database=None)
@given(st.text())
def test_what_is_no_key_has_no_fingerprint(body):
    assert openpgp.fingerprints(f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{body}") == []


@pytest.mark.parametrize(
    ("gpu", "vpd", "fabric"),
    [("2901", b"\x82ConnectX-7 SMDL=SW_MNG\xff", "nvlink5"), ("2901", b"\x82ConnectX-7", None), ("2684", b"", None)],
)
def test_switches_that_show_only_as_an_adapter(tmp_path, gpu, vpd, fabric):
    for name, values in {"gpu": ("10de", "030200", gpu), "nic": ("15b3", "020700", "1021")}.items():
        (tmp_path / name).mkdir()
        for file, value in zip(("vendor", "class", "device"), values, strict=True):
            (tmp_path / name / file).write_text(f"0x{value}\n")
    (tmp_path / "nic/vpd").write_bytes(vpd)
    assert pci.facts(str(tmp_path))["fabric"] == fabric
